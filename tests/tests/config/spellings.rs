//! Files as people save and type them load like the clean one.

use resilience_core::Config;
use resilience_core::test_util::isolate;

use crate::{FORMAT_1, install_file, read, settings};

#[test]
fn encodings_and_line_ends() {
    let _env = isolate();
    let windows = format!("\u{FEFF}{}", FORMAT_1.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let files: [Vec<u8>; 5] = [
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        FORMAT_1.trim_end().into(),
        FORMAT_1.replace('\n', " \t\n\t").into(),
    ];
    for file in files {
        assert_eq!(settings(&install_file(file).unwrap()), read(FORMAT_1));
    }
}

#[test]
fn keys_and_values() {
    let spellings: &[(&str, &[&str])] = &[
        (r#""250ms""#, &[r#""250 ms""#, r#""0.25s""#, "' 250MS '", r#""250 millis""#]),
        (r#""1m 30s""#, &[r#""90 seconds""#, r#""1.5 min""#, r#""1m30s""#]),
        ("0.25", &[r#""25%""#, r#""25 %""#, r#""0.25""#, "25e-2"]),
        ("= 40", &["= 40.0", r#"= "40""#, "= +40"]),
        ("full_jitter", &["full-jitter", "Full_Jitter", "FullJitter", "full jitter"]),
        ("true", &[r#""True""#]),
        ("false", &[r#""FALSE""#]),
        ("open_for", &["open-for", "openFor", "OPEN_FOR"]),
        ("[budgets.shared]", &["[Budgets.shared]", r#"[ budgets . "shared " ]"#]),
        (r#"{ slower_than = "2s", rate = 0.75 }"#, &[r#"["2 s", "75%"]"#]),
    ];
    for (clean, others) in spellings {
        assert!(FORMAT_1.contains(clean), "{clean}");
        for other in *others {
            assert_eq!(read(&FORMAT_1.replace(clean, other)), read(FORMAT_1), "{other}");
        }
    }
}

#[test]
fn numbers_that_are_equal_load_as_equal() {
    let rate = |value| read(&format!("[breakers.a]\nfailure_rate = {value}"));
    assert_eq!(rate("1"), rate("1.0"));
    assert_eq!(rate("'33.3%'"), rate("0.333"));
}

#[test]
fn file_with_nothing_in_it_lists_nothing() {
    for text in ["", "\u{FEFF}", "# later\n", "[breakers]\n"] {
        assert_eq!(read(text), settings(&Config::new()));
    }
}
