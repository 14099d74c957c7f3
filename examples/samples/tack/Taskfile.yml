version: "3"
tasks:
  test: node --test
