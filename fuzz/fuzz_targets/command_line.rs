//! A line reaches `sh` whole, or is split into words that quoting and splitting again gives back.
#![no_main]

use abx_client::api::Command;

fn words(line: &str) -> Option<Vec<String>> {
    let (program, arguments) = Command::Line(line.into()).into_parts(false).ok()?;
    Some([vec![program], arguments].concat())
}

libfuzzer_sys::fuzz_target!(|line: &str| {
    let Some(split) = words(line) else { return assert!(line.trim().is_empty() || line.contains('\0')) };
    if matches!(&split[..], [sh, _, script] if sh == "sh" && script.ends_with(line)) {
        return;
    }
    // Splitting removes blanks, quotes and backslashes, and nothing else.
    let kept = |text: &str| text.replace([' ', '\t', '\'', '"', '\\'], "");
    assert_eq!(kept(&split.concat()), kept(line));
    let quoted: Vec<_> = split.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
    assert_eq!(words(&quoted.join(" ")), Some(split));
});
