//! `hoist explain` as text, as JSON and as a page.

use std::process::Command;

use serde_json::Value;

use crate::{Folder, assert_has};

/// The second function takes the time, in its inner loop.
const NEST: &str = r#"(module (memory 1)
    (func $_ZN5image5clearEv (export "clear") (i32.store (i32.const 0) (i32.const 0)))
    (func $_ZN5image8brighten17h0123456789abcdefE (export "brighten") (param $rows i32) (local $i i32)
        (call 0)
        (loop $row
            (local.set $i (i32.const 0))
            (loop $pixel
                (i32.store8 (local.get $i) (i32.add (i32.load8_u (local.get $i)) (i32.const 3)))
                (br_if $pixel (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 1000))))
            (br_if $row (local.tee $rows (i32.sub (local.get $rows) (i32.const 1)))))))"#;

#[test]
fn remarks_stand_under_their_loops_with_demangled_names() {
    let folder = Folder::with_input(NEST);
    for back_end in ["--wasm --enable simd", "--setting sandbox"] {
        let text = folder.hoist(&format!("explain STRICT {back_end} in"), 0).stdout;
        assert!(text.starts_with("function 0 (image::clear()) at "), "{text}");
        assert_has(&text, "\nfunction 1 (image::brighten) at ");
        assert_has(&text, "inlined function 0 (image::clear())");
        let inner = text.split("\n        loop at ").nth(1).unwrap();
        assert!(
            inner
                .lines()
                .any(|line| line.starts_with("            0x") && line.contains(" vectorize: ")),
            "{text}"
        );
    }
    for name in ["image::clear", "_ZN5image5clearEv"] {
        let text = folder.hoist(&format!("explain STRICT --function {name} in"), 0).stdout;
        assert!(text.starts_with("function 0") && !text.contains("function 1"), "{text}");
    }
}

#[test]
fn with_a_profile_the_hottest_comes_first() {
    let folder = Folder::with_input(NEST);
    folder.hoist("profile -o counts --invoke brighten in 5", 0);
    let json = folder.hoist("explain STRICT --json --profile counts in", 0).stdout;
    let json: Value = serde_json::from_str(&json).unwrap();
    let (first, second) = (&json["functions"][0], &json["functions"][1]);
    assert!(
        first["name"] == "image::brighten" && first["runs"] == 1 && second["index"] == 0,
        "{json}"
    );
    let (outer, inner) = (&first["loops"][0], &first["loops"][1]);
    assert!(
        outer["depth"] == 0 && outer["runs"] == 5 && inner["depth"] == 1 && inner["runs"] == 5000,
        "{json}"
    );
    assert!((inner["heat"].as_f64().unwrap() - 5000.0 / 5007.0).abs() < 1e-9, "{json}");
    let remarks = inner["remarks"].as_array().unwrap();
    assert!(
        remarks.iter().any(|it| it["pass"] == "vectorize" && it["verdict"] == "done"),
        "{json}"
    );
}

#[test]
fn modules_in_a_component_are_told_apart() {
    let inner = NEST.replace("(module", "(core module");
    let folder = Folder::with_input(format!("(component {inner} (component {inner}))"));
    for back_end in ["--wasm", ""] {
        let text = folder.hoist(&format!("explain STRICT {back_end} --function 1 in"), 0).stdout;
        assert_has(&text, "\nmodule 1, function 1 (image::brighten)");
        assert_eq!(text.matches("inlined function 0").count(), 2, "{text}");
    }
}

/// Opens every row, and then writes down what the page shows.
const PROBE: &str = r#"<script>
    onerror = (message) => document.body.replaceChildren(`failed: ${message}`);
    document.querySelectorAll("details").forEach((row) => row.open = true);
    setTimeout(() => {
        const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent);
        const seen = { names: texts(".name"), nested: texts(".nest > .nest.vector > details > summary"),
            added: texts(".nest > .nest .added"), foreign: texts("img, b"), owned: "owned" in window };
        document.querySelector("input").value = "no such thing";
        document.querySelector("input").oninput();
        seen.filtered = texts(".name");
        document.body.replaceChildren(JSON.stringify(seen).replace(/[<>&]/g, (it) => `\\u00${it.charCodeAt(0).toString(16)}`));
    }, 100);
</script>"#;

/// The part that needs a browser runs if `chromium` is installed.
#[test]
fn the_page_shows_nests_and_passes_and_keeps_names_as_text() {
    let name = "</script><img src=x onerror=owned=1><!--<b>&amp;{script}";
    let named = format!(r#"(@name "{name}\u{{202e}}") (export "brighten")"#);
    let folder = Folder::with_input(NEST.replace(r#"(export "brighten")"#, &named));
    folder.hoist("explain STRICT --setting sandbox in --html page.html", 0);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(
        !page.contains("<img")
            && !page.contains("<!--")
            && !page.contains("http:")
            && !page.contains("https:")
    );

    folder.write("page.html", page.replace("</body>", &format!("{PROBE}</body>")));
    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    // Chromium's sandbox does not start for root.
    #[cfg(unix)]
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", folder.path("browser").display()));
    browser.args(["--virtual-time-budget=5000", "--dump-dom"]).arg(folder.path("page.html"));
    let Ok(output) = browser.output() else { return };
    let shown = String::from_utf8(output.stdout).unwrap();
    let body = shown.split("<body>").nth(1).and_then(|rest| rest.split("</body>").next());
    let seen: Value = serde_json::from_str(body.unwrap_or_default()).expect(&shown);
    assert_eq!(seen["names"], serde_json::json!([format!("{name}\\u{{202e}}")]));
    assert!(
        seen["owned"] == false && seen["foreign"][0].is_null() && seen["filtered"][0].is_null(),
        "{seen}"
    );
    assert_has(seen["nested"][0].as_str().unwrap(), "vectorize");
    assert_has(&seen["added"].to_string(), "kernel");
}
