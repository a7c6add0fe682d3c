mod shapes {
    pub struct Square(pub usize);

    impl Square {
        #[inline(always)]
        pub fn area(&self) -> usize {
            self.0 * self.0 // in area
        }
    }
}

#[inline(never)]
fn outer(side: usize) -> usize {
    shapes::Square(side).area() + 1 // in outer
}

fn main() {
    std::process::exit(outer(std::env::args().count()) as i32);
}
