# RDoc parses some of Ruby's library and writes its comments as HTML. See ../interpreters.py.
require "json"
require "rdoc/rdoc"

def document(path)
  options = RDoc::Options.new
  store = RDoc::Store.new(*[options].take(RDoc::VERSION.to_i > 6 ? 1 : 0))
  sources = [store.add_file(path), path, File.read(path), options, RDoc::Stats.new(store, 1, 0)]
  sources.delete_at(1) if RDoc::Parser::Ruby.instance_method(:initialize).arity == 4
  RDoc::Parser::Ruby.new(*sources).scan
  store.all_classes_and_modules.flat_map { |owner| [owner, *owner.method_list] }.each do |item|
    item.parse(item.comment).accept(RDoc::Markup::ToHtml.new(options))
  end
end

def work(seconds)
  paths = %w[tempfile time ipaddr].map { |name| $LOAD_PATH.resolve_feature_path(name)[1] }
  deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + seconds
  paths.each { |path| document(path) } while
    Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < deadline
end

require "stackprof" if ARGV[1]
work(0.5)
Process.kill(:STOP, Process.pid)
if ARGV[1]
  profile = StackProf.run(mode: :wall, interval: 500, ignore_gc: true) { work(ARGV[0].to_f) }
  totals = Hash.new(0)
  profile[:frames].each_value do |frame|
    totals[frame[:name]] = [totals[frame[:name]], frame[:total_samples]].max
  end
  File.write(ARGV[1], totals.to_json)
else
  work(ARGV[0].to_f)
end
