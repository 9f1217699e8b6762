//! The kinds of ordinary input on which other tools have overflowed a stack or taken quadratic time.

/// A name, the size at which real programs have it, and the fields of a module of any size.
pub type Shape = (&'static str, usize, fn(usize) -> String);

pub const SHAPES: &[Shape] = &[
    ("nested-ifs", 5_000, nested_ifs),
    ("nested-loops", 500, nested_loops),
    ("straight-line", 8_000, straight_line),
    ("scope-parameters", 2_000, scope_parameters),
    ("traps-and-stores", 2_000, traps_and_stores),
    ("many-locals", 4_999, many_locals),
    ("live-over-branches", 1_000, live_over_branches),
    ("live-over-calls", 500, live_over_calls),
    ("blocks-in-a-row", 15_000, blocks_in_a_row),
    ("large-table", 8_700, large_table),
    ("tiny-loops", 500, tiny_loops),
    ("single-callers", 2_000, single_callers),
    ("call-chain", 5_000, call_chain),
    ("recursions", 2_000, recursions),
    ("select-chain", 5_000, select_chain),
    ("generated-parser", 2_000, generated_parser),
    ("dispatcher", 1_000, dispatcher),
    ("handlers", 1_000, handlers),
    ("many-functions", 20_000, many_functions),
    ("custom-sections", 2_000, custom_sections),
];

const COUNT: &str = "local.get 1 i32.const 3 i32.add local.set 1 ";

fn each(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| piece(number) + " ").collect()
}

/// An exported function with one parameter and at least two locals, which returns local 1.
fn main_function(locals: usize, code: &str) -> String {
    let locals = "i32 ".repeat(locals + 2);
    format!(r#"(func (export "f") (param i32) (result i32) (local {locals}) {code} local.get 1)"#)
}

fn nested_ifs(depth: usize) -> String {
    let open = format!("local.get 0 local.get 1 i32.gt_u if {COUNT}");
    main_function(0, &(open.repeat(depth) + &format!("end {COUNT}").repeat(depth)))
}

fn nested_loops(depth: usize) -> String {
    let close = "local.get 1 local.get 0 i32.lt_u br_if 0 end ".repeat(depth);
    main_function(0, &format!("{} {COUNT} {close}", "loop ".repeat(depth)))
}

fn straight_line(rounds: usize) -> String {
    let round = |n| {
        format!(
            "local.get 0 i32.load offset={} local.get 1 i32.add i32.const 7 i32.rotl local.tee 1 \
             local.get 2 i32.xor local.tee 2 local.get 1 i32.add local.set 1",
            n % 1024 * 4
        )
    };
    main_function(0, &each(rounds, round))
}

fn scope_parameters(count: usize) -> String {
    let piece = "local.get 0 local.get 1 local.get 2 if (param i32 i32) (result i32 i32) call $pair end \
                 loop (param i32 i32) (result i32) call $pair local.tee 2 local.get 2 br_if 0 drop end \
                 local.set 1 ";
    main_function(0, &piece.repeat(count))
        + "(func $pair (param i32 i32) (result i32 i32) local.get 1 local.get 0 i32.load)"
}

fn traps_and_stores(count: usize) -> String {
    let piece = |n| {
        format!(
            "local.get 0 local.get 0 i32.load local.get 1 i32.div_u i32.store offset={} \
             local.get 1 if local.get 1 i32.const -{n} i32.add i32.load local.set 1 end",
            4 * n
        )
    };
    main_function(0, &each(count, piece))
}

fn load_locals(count: usize) -> String {
    each(count, |n| format!("local.get 0 i32.load offset={} local.set {}", 4 * n, n + 3))
}

fn sum_locals(count: usize) -> String {
    each(count, |n| format!("local.get {} local.get 1 i32.add local.set 1", n + 3))
}

fn many_locals(count: usize) -> String {
    main_function(
        count,
        &format!("{} local.get 0 if call $host end {}", load_locals(count), sum_locals(count)),
    )
}

fn live_over_branches(count: usize) -> String {
    let branches = "local.get 0 i32.load if call $host end ".repeat(count);
    main_function(count, &(load_locals(count) + &branches + &sum_locals(count)))
}

fn live_over_calls(calls: usize) -> String {
    const VALUES: usize = 300;
    let call = |n| {
        format!(
            "local.get {0} if call $host local.get 0 i32.load local.set {0} end",
            n % VALUES + 3
        )
    };
    main_function(VALUES, &(load_locals(VALUES) + &each(calls, call) + &sum_locals(VALUES)))
}

fn blocks_in_a_row(count: usize) -> String {
    let block = |n| format!("block local.get 0 i32.const {n} i32.eq br_if 0 {COUNT} end");
    main_function(0, &each(count, block))
}

/// A table on `index`, and the code of each case.
fn switch(index: &str, count: usize, case: impl Fn(usize) -> String) -> String {
    let (open, labels) = ("block ".repeat(count), each(count, |n| n.to_string()));
    format!("{open} {index} br_table {labels} {}", each(count, |n| format!("end {}", case(n))))
}

fn large_table(count: usize) -> String {
    main_function(
        0,
        &switch("local.get 0", count, |n| format!("i32.const {} return", n * 7 % 1001)),
    )
}

fn tiny_loops(count: usize) -> String {
    let fill = |n| {
        format!(
            "i32.const 0 local.set 2 loop local.get 2 local.get 2 i32.load8_u offset={n} i32.store8 \
             local.get 2 i32.const 1 i32.add local.tee 2 local.get 0 i32.ne br_if 0 end"
        )
    };
    main_function(0, &each(count, fill))
}

fn leaf(name: usize, code: &str) -> String {
    format!("(func $f{name} (param i32) (result i32) local.get 0 i32.load offset={name} {code})")
}

fn single_callers(count: usize) -> String {
    let calls = each(count, |n| format!("local.get 1 call $f{n} local.set 1"));
    main_function(0, &calls) + &each(count, |n| leaf(n, "local.get 0 i32.xor"))
}

fn call_chain(depth: usize) -> String {
    let chain = each(depth, |n| leaf(n, &format!("call $f{}", n + 1)));
    main_function(0, "local.get 0 call $f0 local.set 1") + &chain + &leaf(depth, "")
}

fn recursions(count: usize) -> String {
    let recursion = |n| {
        leaf(
            n,
            &format!(
                "local.get 0 if (param i32) (result i32) call $f{n} call $f{} end",
                (n + 1) % count
            ),
        )
    };
    main_function(0, "i32.const 5 call $f0 local.set 1") + &each(count, recursion)
}

fn select_chain(count: usize) -> String {
    let select = "local.get 1 local.get 1 local.get 1 local.get 0 i32.lt_u select local.tee 1 \
                  local.get 0 local.get 1 select local.set 1 ";
    main_function(0, &format!("local.get 0 i32.load local.set 1 {}", select.repeat(count)))
}

fn generated_parser(states: usize) -> String {
    let state = |n: usize| {
        let again = states - 1 - n;
        let step = |letter: usize| {
            format!(
                "local.get 0 i32.load8_u i32.const {letter} i32.eq if i32.const {} local.set 1 \
                 local.get 0 i32.const 1 i32.add local.set 0 br {} end",
                (n * 31 + letter) % states,
                again + 1
            )
        };
        each(3, |letter| step(letter + n % 90)) + "local.get 1 return"
    };
    main_function(
        0,
        &format!(
            "local.get 0 i32.load local.set 1 loop {} end",
            switch("local.get 1", states, state)
        ),
    )
}

/// As Go compiles every function.
fn dispatcher(labels: usize) -> String {
    let label = |n: usize| {
        format!(
            "{COUNT} local.get 1 i32.load if i32.const {} local.set 0 br {} end",
            if n % 3 == 2 { n - 2 } else { (n + 5) % labels },
            labels - n
        )
    };
    main_function(0, &format!("loop {} end", switch("local.get 0", labels, label)))
}

fn handlers(depth: usize) -> String {
    let open = format!("block try_table (catch_all 0) call $host {COUNT}");
    main_function(0, &(open.repeat(depth) + &format!("end end {COUNT}").repeat(depth)))
}

fn many_functions(count: usize) -> String {
    let table =
        format!("(table (export \"t\") funcref (elem {}))", each(count, |n| format!("$f{n}")));
    table + &each(count, |n| leaf(n, "local.get 0 i32.const 1 i32.mul i32.add"))
}

fn custom_sections(count: usize) -> String {
    each(count, |n| format!(r#"(@custom "note{n}" "text")"#)) + &main_function(0, &COUNT.repeat(2))
}
