on: [push]
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: arduino/setup-task@v2
      - run: task test
