//! Holds each library's public items against `api/CRATE.txt`.

use std::path::Path;

use pgts_testing::{assert_snapshot, root};

/// Users call nothing in these, so they promise nothing.
const INTERNAL: [&str; 7] = [
    "pgts-cli",
    "pgts-node",
    "pgts-python",
    "pgts-report",
    "pgts-simd",
    "pgts-testing",
    "pgts-wire",
];

#[test]
#[ignore = "needs rustdoc's JSON, which scripts/rust-api makes"]
fn each_library_is_as_recorded() {
    let pages = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("doc");
    for folder in root().join("crates").read_dir().unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        if INTERNAL.contains(&name.as_str()) {
            continue;
        }
        let json = pages.join(name.replace('-', "_") + ".json");
        let api = public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .build()
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_snapshot(
            &format!("{name}.txt"),
            &condensed(api.items().map(ToString::to_string)),
        );
    }
}

/// Drops the lines that promise nothing more than the rest do.
fn condensed(lines: impl Iterator<Item = String>) -> String {
    const UNSTABLE: [&str; 3] = ["Freeze", "UnsafeUnpin", "StructuralPartialEq"];
    let is_unstable = |line: &str| {
        UNSTABLE
            .iter()
            .any(|name| line.contains(&format!("::{name} for ")))
    };
    lines
        .filter(|line| !is_unstable(line))
        .map(|line| line + "\n")
        .collect()
}
