# What the language orbs of the namespace circleci do, without their caches and reports.
# Two steps are SAG's own. "toolchain" asks for one. "choose" runs the command under the key that "by" names;
# where that is a table, the first of its files that exists names the key.
node:
  executors:
    default:
      parameters: {tag: {default: lts}}
      docker: [{image: "cimg/node:<< parameters.tag >>"}]
  commands:
    install:
      parameters: {node-version: {default: ""}}
      steps: [{toolchain: {node: << parameters.node-version >>}}]
    install-npm: {steps: []}
    install-yarn: {steps: []}
    install-pnpm: {parameters: {version: {default: ""}}, steps: [{toolchain: {pnpm: << parameters.version >>}}]}
    install-bun: {parameters: {version: {default: ""}}, steps: [{toolchain: {bun: << parameters.version >>}}]}
    with-cache: &wrapper {steps: [{steps: << parameters.steps >>}]}
    install-packages:
      parameters: &node-install {pkg-manager: {default: npm}, app-dir: {default: .}, override-ci-command: {default: ""}}
      steps:
        - when:
            condition: << parameters.override-ci-command >>
            steps: [{run: {working_directory: << parameters.app-dir >>, command: << parameters.override-ci-command >>}}]
        - unless:
            condition: << parameters.override-ci-command >>
            steps:
              - choose:
                  by: << parameters.pkg-manager >>
                  working_directory: << parameters.app-dir >>
                  npm: npm ci
                  yarn: yarn install --frozen-lockfile
                  yarn-berry: yarn install --immutable
                  pnpm: pnpm install --frozen-lockfile
                  bun: bun install --frozen-lockfile
  jobs:
    test:
      parameters:
        <<: &node-job {<<: *node-install, version: {default: lts}, executor: {default: {name: default, tag: << parameters.version >>}}, setup: {default: []}, post_install_steps: {default: []}}
        run-command: {default: test}
      executor: << parameters.executor >>
      steps:
        - &node-steps
          - steps: << parameters.setup >>
          - install-packages: {pkg-manager: << parameters.pkg-manager >>, app-dir: << parameters.app-dir >>, override-ci-command: << parameters.override-ci-command >>}
          - steps: << parameters.post_install_steps >>
        - choose:
            by: << parameters.pkg-manager >>
            working_directory: << parameters.app-dir >>
            npm: npm run << parameters.run-command >>
            yarn: yarn run << parameters.run-command >>
            yarn-berry: yarn run << parameters.run-command >>
            pnpm: pnpm run << parameters.run-command >>
            bun: bun run << parameters.run-command >>
    run:
      parameters: {<<: *node-job, npm-run: {default: ""}, yarn-run: {default: ""}, pnpm-run: {default: ""}, bun-run: {default: ""}}
      executor: << parameters.executor >>
      steps:
        - *node-steps
        - choose:
            by: << parameters.pkg-manager >>
            working_directory: << parameters.app-dir >>
            npm: npm run << parameters.npm-run >>
            yarn: yarn run << parameters.yarn-run >>
            yarn-berry: yarn run << parameters.yarn-run >>
            pnpm: pnpm run << parameters.pnpm-run >>
            bun: bun run << parameters.bun-run >>

python:
  executors:
    default:
      parameters: {tag: {default: ""}}
      docker: [{image: "cimg/python:<< parameters.tag >>"}]
  commands:
    install-deps: {steps: [{run: pip install -r requirements.txt}]}
    install-packages:
      parameters: &python-install
        {pkg-manager: {default: auto}, app-dir: {default: .}, args: {default: ""}, path-args: {default: .}, pip-dependency-file: {default: requirements.txt}, pre-install-steps: {default: []}}
      steps:
        - steps: << parameters.pre-install-steps >>
        - choose:
            by: << parameters.pkg-manager >>
            working_directory: << parameters.app-dir >>
            auto: &python-files {requirements.txt: pip, setup.py: pip-dist, Pipfile: pipenv, uv.lock: uv, pyproject.toml: poetry}
            pip: pip install <<# parameters.pip-dependency-file >>-r << parameters.pip-dependency-file >><</ parameters.pip-dependency-file >> << parameters.args >>
            pip-dist: pip install -e << parameters.path-args >> << parameters.args >>
            pipenv: pipenv install << parameters.args >>
            poetry: poetry install --no-ansi << parameters.args >>
            uv: uv sync << parameters.args >>
  jobs:
    test:
      parameters:
        <<: *python-install
        version: {default: ""}
        executor: {default: {name: default, tag: << parameters.version >>}}
        setup: {default: []}
        module-src-dir: {default: src}
        test-tool: {default: pytest}
        test-tool-args: {default: ""}
      executor: << parameters.executor >>
      steps:
        - steps: << parameters.setup >>
        - install-packages:
            pkg-manager: << parameters.pkg-manager >>
            app-dir: << parameters.app-dir >>
            args: << parameters.args >>
            pip-dependency-file: << parameters.pip-dependency-file >>
            pre-install-steps: << parameters.pre-install-steps >>
        - choose:
            by: << parameters.pkg-manager >>
            working_directory: << parameters.app-dir >>
            auto: *python-files
            pip: &python-test PYTHONPATH=<< parameters.module-src-dir >> python -m << parameters.test-tool >> << parameters.test-tool-args >>
            pip-dist: *python-test
            pipenv: pipenv run python -m << parameters.test-tool >> << parameters.test-tool-args >>
            poetry: poetry run python -m << parameters.test-tool >> << parameters.test-tool-args >>
            uv: uv run python -m << parameters.test-tool >> << parameters.test-tool-args >>

go:
  executors:
    default:
      parameters: {tag: {default: ""}}
      docker: [{image: "golang:<< parameters.tag >>"}]
  commands:
    install: {parameters: {version: {default: ""}}, steps: [{toolchain: {go: << parameters.version >>}}]}
    with-cache: *wrapper
    mod-download: &go-download {steps: [{run: go mod download}]}
    mod-download-cached: *go-download
    test: &go-test
      parameters: {packages: {default: ./...}, project-path: {default: .}, race: {default: false}, short: {default: false}, run: {default: ""}, build_tags: {default: ""}}
      steps:
        - run:
            working_directory: << parameters.project-path >>
            command: "go test\
              <<# parameters.race >> -race<</ parameters.race >><<# parameters.short >> -short<</ parameters.short >>\
              <<# parameters.run >> -run '<< parameters.run >>'<</ parameters.run >>\
              <<# parameters.build_tags >> -tags '<< parameters.build_tags >>'<</ parameters.build_tags >> << parameters.packages >>"
    gotestsum: *go-test

maven:
  executors:
    default:
      parameters: {tag: {default: "17"}}
      docker: [{image: "cimg/openjdk:<< parameters.tag >>"}]
  commands:
    with_cache: *wrapper
  jobs:
    test: &maven-test
      parameters:
        {executor: {default: default}, command: {default: verify}, maven_command: {default: mvn}, app_src_directory: {default: .}, settings_file: {default: ""}, pre_mvn_steps: {default: []}, post_mvn_steps: {default: []}}
      executor: << parameters.executor >>
      steps:
        - steps: << parameters.pre_mvn_steps >>
        - run:
            working_directory: << parameters.app_src_directory >>
            command: << parameters.maven_command >> << parameters.command >><<# parameters.settings_file >> -s '<< parameters.settings_file >>'<</ parameters.settings_file >>
        - steps: << parameters.post_mvn_steps >>
    parallel_test: *maven-test

gradle:
  executors:
    default:
      parameters: {tag: {default: "11"}}
      docker: [{image: "cimg/openjdk:<< parameters.tag >>"}]
  commands:
    with_cache: *wrapper
  jobs:
    test:
      parameters: {executor: {default: default}, app_src_directory: {default: .}, test_command: {default: test}}
      executor: << parameters.executor >>
      steps: [{run: {working_directory: << parameters.app_src_directory >>, command: ./gradlew << parameters.test_command >>}}]
    run:
      parameters: {executor: {default: default}, app_src_directory: {default: .}, command: {default: build}}
      executor: << parameters.executor >>
      steps: [{run: {working_directory: << parameters.app_src_directory >>, command: ./gradlew << parameters.command >>}}]

rust:
  executors:
    default:
      parameters: {tag: {default: ""}}
      docker: [{image: "cimg/rust:<< parameters.tag >>"}]
  commands:
    install: {parameters: {version: {default: stable}}, steps: [{toolchain: {rust: << parameters.version >>}}]}
    format: {steps: [{run: cargo fmt}]}
    build:
      parameters: {crate: {default: ""}, release: {default: false}, working_directory: {default: .}}
      steps: [{run: {working_directory: << parameters.working_directory >>, command: "cargo build << parameters.crate >><<# parameters.release >> --release<</ parameters.release >>"}}]
    test:
      parameters: {package: {default: ""}, working_directory: {default: .}}
      steps: [{run: {working_directory: << parameters.working_directory >>, command: cargo test << parameters.package >>}}]
  jobs:
    lint-test-build:
      parameters: {version: {default: ""}, working_directory: {default: .}}
      executor: {name: default, tag: << parameters.version >>}
      steps: [{test: {working_directory: << parameters.working_directory >>}}, {build: {working_directory: << parameters.working_directory >>}}]

ruby:
  executors:
    default:
      parameters: {tag: {default: ""}}
      docker: [{image: "cimg/ruby:<< parameters.tag >>"}]
  commands:
    install: {parameters: {version: {default: ""}}, steps: [{toolchain: {ruby: << parameters.version >>}}]}
    rubocop-check: {steps: [{run: bundle exec rubocop}]}
    install-deps:
      parameters: {app-dir: {default: .}}
      steps: [{run: {working_directory: << parameters.app-dir >>, command: bundle install}}]
    rspec-test:
      parameters: {app-dir: {default: .}, include: {default: "spec/**/*_spec.rb"}}
      steps: [{run: {working_directory: << parameters.app-dir >>, command: "bundle exec rspec --pattern '<< parameters.include >>'"}}]
