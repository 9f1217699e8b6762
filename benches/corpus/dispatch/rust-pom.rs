//! Parses and evaluates arithmetic with the pom crate, whose combinators are boxed closures.

mod print;

use pom::parser::{Parser, call, end, is_a, one_of, sym};

fn space<'a>() -> Parser<'a, u8, ()> {
    one_of(b" \n").repeat(0..).discard()
}

fn atom<'a>() -> Parser<'a, u8, u64> {
    let digits = is_a(|byte: u8| byte.is_ascii_digit()).repeat(1..);
    let number = digits.map(|all| all.iter().fold(0, |n, digit| 10 * n + u64::from(digit - b'0')));
    (number | (sym(b'(') * call(sum) - sym(b')'))) - space()
}

fn product<'a>() -> Parser<'a, u8, u64> {
    let factors = atom() + (sym(b'*') * space() * atom()).repeat(0..);
    factors.map(|(first, rest)| rest.into_iter().fold(first, u64::wrapping_mul))
}

fn sum<'a>() -> Parser<'a, u8, u64> {
    let terms = product() + (one_of(b"+-") - space() + product()).repeat(0..);
    terms.map(|(first, rest)| {
        rest.into_iter().fold(first, |total, (sign, term)| match sign {
            b'+' => total.wrapping_add(term),
            _ => total.wrapping_sub(term),
        })
    })
}

fn checksum(random: &mut print::Random) -> u64 {
    let mut text = String::from("1");
    for _ in 0..20_000 {
        text += [" + ", " - ", " * ", "*"][random.below(4) as usize];
        text += &match random.below(40) {
            0 => format!("({} + {})", random.below(100), random.below(100)),
            _ => random.below(100_000).to_string(),
        };
    }
    let parser = sum() - end();
    (0..4).fold(0, |all, _| all.rotate_left(7) ^ parser.parse(text.as_bytes()).unwrap())
}
