//! A query engine: rows go through boxed iterators, predicates and aggregates.

mod print;

use print::Random;

#[derive(Clone, Copy)]
enum Cell {
    Null,
    Int(i64),
    Real(f64),
}

type Row = [Cell; 4];

impl Cell {
    fn number(self) -> Option<f64> {
        match self {
            Cell::Null => None,
            Cell::Int(value) => Some(value as f64),
            Cell::Real(value) => Some(value),
        }
    }
}

trait Expression {
    fn evaluate(&self, row: &Row) -> Cell;
}

struct Column(usize);
struct Sum(Box<dyn Expression>, Box<dyn Expression>);
struct Coalesce(Box<dyn Expression>, Box<dyn Expression>);

impl Expression for Cell {
    fn evaluate(&self, _: &Row) -> Cell {
        *self
    }
}

impl Expression for Column {
    fn evaluate(&self, row: &Row) -> Cell {
        row[self.0]
    }
}

impl Expression for Sum {
    fn evaluate(&self, row: &Row) -> Cell {
        match (self.0.evaluate(row), self.1.evaluate(row)) {
            (Cell::Int(a), Cell::Int(b)) => Cell::Int(a.wrapping_add(b)),
            (a, b) => a.number().zip(b.number()).map_or(Cell::Null, |(a, b)| Cell::Real(a + b)),
        }
    }
}

impl Expression for Coalesce {
    fn evaluate(&self, row: &Row) -> Cell {
        match self.0.evaluate(row) {
            Cell::Null => self.1.evaluate(row),
            cell => cell,
        }
    }
}

trait Aggregate {
    fn add(&mut self, value: f64);
    fn result(&self) -> f64;
}

struct Total(f64);
struct Highest(f64);
struct Count(u32);

impl Aggregate for Total {
    fn add(&mut self, value: f64) {
        self.0 += value;
    }
    fn result(&self) -> f64 {
        self.0
    }
}

impl Aggregate for Highest {
    fn add(&mut self, value: f64) {
        if value > self.0 {
            self.0 = value;
        }
    }
    fn result(&self) -> f64 {
        self.0
    }
}

impl Aggregate for Count {
    fn add(&mut self, _: f64) {
        self.0 += 1;
    }
    fn result(&self) -> f64 {
        self.0.into()
    }
}

fn cell(random: &mut Random, column: usize) -> Cell {
    match (random.below(50), column % 2) {
        (0, _) => Cell::Null,
        (_, 0) => Cell::Int(random.below(1000).into()),
        _ => Cell::Real(f64::from(random.below(8000)) / 8.0),
    }
}

fn expression(random: &mut Random, depth: u32) -> Box<dyn Expression> {
    match if depth == 0 { random.below(3) } else { 3 + random.below(3) } {
        0 => Box::new(cell(random, 0)),
        1 | 2 => Box::new(Column(random.below(4) as usize)),
        3 => Box::new(Coalesce(expression(random, depth - 1), expression(random, 0))),
        _ => Box::new(Sum(expression(random, depth - 1), expression(random, 0))),
    }
}

fn checksum(random: &mut Random) -> u64 {
    let table: Vec<Row> = (0..5000).map(|_| std::array::from_fn(|n| cell(random, n))).collect();
    let mut sum = 0u64;
    for _ in 0..400 {
        let mut rows: Box<dyn Iterator<Item = &Row>> = Box::new(table.iter());
        for _ in 0..1 + random.below(3) {
            let (depth, least) = (random.below(2), f64::from(random.below(60)));
            let tested = expression(random, depth);
            rows = match random.below(4) {
                0 => Box::new(rows.skip(least as usize)),
                _ => Box::new(rows.filter(move |row| tested.evaluate(row).number() > Some(least))),
            };
        }
        let selected = expression(random, 2);
        let mut aggregates: Vec<Box<dyn Aggregate>> =
            vec![Box::new(Total(0.0)), Box::new(Highest(0.0)), Box::new(Count(0))];
        aggregates.truncate(1 + random.below(3) as usize);
        for value in rows.filter_map(|row| selected.evaluate(row).number()) {
            aggregates.iter_mut().for_each(|aggregate| aggregate.add(value));
        }
        for aggregate in aggregates {
            sum = sum.wrapping_mul(31).wrapping_add(aggregate.result() as u64);
        }
    }
    sum
}
