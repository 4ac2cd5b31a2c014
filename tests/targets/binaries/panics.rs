//! Every other request panics two frames down, and is caught.
use std::io::BufRead;

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        println!("cleaned up");
    }
}

#[inline(never)]
fn pay(amount: usize) {
    let _guard = Guard;
    assert!(amount % 2 == 0, "declined");
}

#[inline(never)]
fn request(amount: usize) {
    let outcome = std::panic::catch_unwind(|| pay(amount));
    std::thread::sleep(std::time::Duration::from_millis(20));
    println!("{amount}: {}", outcome.is_ok());
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    println!("ready");
    for line in std::io::stdin().lock().lines() {
        let first = line.unwrap().len();
        (first..first + 4).for_each(request);
        println!("ready");
    }
}
