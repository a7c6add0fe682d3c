// Stands in for std::hint::black_box, which Debian 12 lacks.
#[inline(always)]
fn black_box<T>(value: T) {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &value) };
}

const CLOCK_THREAD_CPUTIME_ID: i32 = 3;

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

#[inline(never)]
fn thread_ns() -> i64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

#[inline(never)]
fn burn(ms: i64) {
    let end = thread_ns() + ms * 1_000_000;
    while thread_ns() < end {
        let mut i = 0;
        while i < 300_000 {
            unsafe { std::arch::asm!("") };
            i += 1;
        }
    }
}

// Each caller ends in black_box so that its call to burn is not a tail call.
mod engine {
    #[inline(never)]
    pub fn crunch<T>(value: T) {
        crate::burn(200);
        crate::black_box(value);
    }
}

trait Spin {
    fn turn(&self);
}

struct Wheel;

impl Spin for Wheel {
    #[inline(never)]
    fn turn(&self) {
        burn(120);
        black_box(self);
    }
}

impl Spin for [u8; 4] {
    #[inline(never)]
    fn turn(&self) {
        burn(80);
        black_box(self);
    }
}

fn main() {
    engine::crunch(1u64);
    Wheel.turn();
    [0u8; 4].turn();
    black_box(());
}
