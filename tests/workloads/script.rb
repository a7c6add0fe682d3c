# Scenes for tests/system/test_ruby.py. Each is named on the command line.
def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds)
  deadline = cpu_time + seconds
  while cpu_time < deadline
    count = 0
    count += 1 while count < 20_000
  end
end

module Shop
  module Taxed
    def light = spin(0.005)
  end

  class Cart
    include Taxed

    def heavy
      spin(0.015) # the heavy call
    end

    def self.größe = spin(0.06)

    def nested
      [1].each_with_index { 1.upto(1) { spin(0.06) } }
    end

    def matching
      "text" =~ /x/
      spin(0.06)
    end

    define_method(:defined) { spin(0.06) }
  end

  def self.of_module = spin(0.06)

  Pair = Struct.new(:left, :right) do
    def late_named = spin(0.06)
  end
end

def descend(levels) = levels.zero? ? spin(0.06) : descend(levels - 1)
def in_thread = spin(0.06)
def in_fiber = spin(0.06)
def in_child = spin(0.06)
def collect = 48.times { GC.start }

def long_method
  statements = (1..400).map { |line| line == 350 ? "spin(0.06)" : "count = #{line}.abs" }
  eval("def long_one\n#{statements.join("\n")}\nend", TOPLEVEL_BINDING, "long.rb", 0)
  long_one
end

# Each method is freed before the next is made.
def replace_code
  40.times do |number|
    object = Object.new
    object.instance_eval("def maker_#{number} = made_#{number}\ndef made_#{number} = spin(0.004)")
    object.send("maker_#{number}")
    GC.start(full_mark: false)
  end
end

def everything
  cart = Shop::Cart.new
  20.times do
    cart.heavy
    cart.light
  end
  Shop::Cart.größe
  Shop.of_module
  Shop::Pair.new.late_named
  Class.new { def unnamed = spin(0.06) }.new.unnamed
  cart.nested
  cart.matching
  cart.defined
  descend(300)
  long_method
  replace_code
  collect
  Thread.new { in_thread }.join
  Fiber.new { in_fiber }.resume
  Process.wait(fork { in_child; exit!(0) })
end

def compact
  10.times do
    GC.compact
    Shop::Cart.new.heavy
  end
end

def arithmetic(limit)
  count = 0
  count += 1 while count < limit
end

def compiled
  puts
  $stdout.flush
  loop { arithmetic(1_000_000) }
end

def nap = sleep(0.3)

def wait_for_input
  puts
  $stdout.flush
  $stdin.read
end

# A wait that begins before the interpreter has been seen has only native frames.
sleep(0.4) if ARGV[0] == "nap"
send(ARGV[0])
