# Writes a session for each process that runs minitest, test-unit or RSpec. It loads no library, since
# one that is loaded before Bundler may be in another version than the project's.
module SagHooks
  FOLDER = ENV["SAG_SESSIONS"].to_s

  class << self
    def quote(value)
      return value.to_s unless value.is_a?(String)
      '"' + value.dup.force_encoding("UTF-8").scrub.gsub(/["\\\x00-\x1f]/) { |c| format("\\u%04x", c.ord) } + '"'
    end

    def write(fields)
      @file.syswrite("{" + fields.reject { |_, value| value.nil? }.map { |key, value| "\"#{key}\":#{quote(value)}" }.join(",") + "}\n")
    end

    # A process reports on one run at a time. Those within it, and within what its tests start, are the tests' own.
    def start(runner, run)
      return if @run
      now = Process.clock_gettime(Process::CLOCK_REALTIME)
      @run, @pid, @seen = run, Process.pid, 0
      @file = File.open("#{FOLDER}/#{now}-#{@pid}.#{runner}.jsonl", "a")
      ENV["SAG_SESSIONS"] = ""
      write(event: "start", dir: Dir.pwd)
      write(event: "begin")
    end

    def test(run)
      return unless run.equal?(@run)
      @seen += 1
      write(yield)
    rescue StandardError => error
      write(event: "fault", message: error.message)
    end

    def finish(run, expected = 0)
      return unless run.equal?(@run) && @pid == Process.pid
      write(event: "end", short: @seen < expected)
      @run = nil
      ENV["SAG_SESSIONS"] = FOLDER
    end

    def exited(error)
      return unless @file && @pid == Process.pid
      write(event: "exit", exit: error.is_a?(SystemExit) ? error.status : error ? 1 : 0)
    end
  end

  module Minitest
    def start(*)
      SagHooks.start("minitest", self)
      super
    end

    def record(result)
      SagHooks.test(self) do
        file, line = result.source_location if result.respond_to?(:source_location)
        status = result.skipped? ? "skipped" : result.passed? ? "passed" : result.error? ? "error" : "failed"
        { class: (result.respond_to?(:klass) ? result.klass : result.class).to_s, name: result.name.to_s, status: status,
          seconds: result.time, file: file, line: line.to_i > 0 ? line : nil, message: result.failure && result.failure.message.to_s[0, 2000] }
      end
      super
    end

    def report(*)
      SagHooks.finish(self)
      super
    end
  end

  module RSpec
    def start(count, *)
      SagHooks.start("rspec", self)
      @sag_expected = count
      super
    end

    { example_passed: "passed", example_failed: "failed", example_pending: "skipped" }.each do |event, status|
      define_method(event) do |example|
        SagHooks.test(self) do
          result, file = example.execution_result, example.metadata[:rerun_file_path] || example.file_path
          { class: file.sub(%r{\A\./}, ""), name: example.full_description, status: status, seconds: result.run_time, file: File.expand_path(file),
            selector: example.respond_to?(:id) ? example.id : nil, message: result.exception && result.exception.message.to_s[0, 2000] }
        end
        super(example)
      end
    end

    def notify_non_example_exception(error, context)
      SagHooks.start("rspec", self)
      SagHooks.test(self) { { name: context.to_s, status: "error", not_a_test: true, message: error.message.to_s[0, 2000] } }
      super
    end

    def finish(*)
      SagHooks.finish(self, @sag_expected.to_i)
      super
    end
  end

  module TestUnit
    def run(*)
      SagHooks.start("test-unit", self)
      (@sag_faults = []) && add_listener(::Test::Unit::TestResult::FAULT) { |fault| @sag_faults << fault }
      add_listener(::Test::Unit::TestCase::FINISHED_OBJECT) do |test|
        SagHooks.test(self) do
          faults = @sag_faults.slice!(0..-1).reject { |fault| fault.label == "Notification" }
          labels = faults.map(&:label)
          status = labels.include?("Error") ? "error" : labels.include?("Failure") ? "failed" : labels.empty? ? "passed" : "skipped"
          { class: test.class.name.to_s, name: test.local_name.to_s, status: status, message: faults.empty? ? nil : faults[0].message.to_s[0, 2000] }
        end
      end
      super.tap { SagHooks.finish(self) }
    end
  end

  unless FOLDER.empty?
    # It is registered first, so it runs last.
    at_exit { exited($!) }
    hooks = { "Minitest::CompositeReporter" => Minitest, "RSpec::Core::Reporter" => RSpec, "Test::Unit::UI::TestRunnerMediator" => TestUnit }
    name = Module.instance_method(:name)
    TracePoint.new(:end) do |point|
      hook = hooks.delete(name.bind(point.self).call)
      point.self.prepend(hook) if hook
    end.enable
  end
end
