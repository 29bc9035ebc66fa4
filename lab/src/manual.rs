//! Keeps the tables of the manual and of `lab/README.md` the same as the lab's.
//!
//! Each follows a line `<!-- lab: NAME -->`.

use std::error::Error;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::experiments::Report;

type Failure = Box<dyn Error>;

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

/// The page that has this experiment's table, its text, and where in that the table is.
fn find(name: &str) -> Result<(PathBuf, String, Range<usize>), Failure> {
    let marker = format!("<!-- lab: {name} -->\n\n");
    let readme = Path::new(env!("CARGO_MANIFEST_DIR")).join("README.md");
    for path in fs::read_dir(docs())?.map(|entry| entry.map(|it| it.path())).chain([Ok(readme)]) {
        let path = path?;
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let page = fs::read_to_string(&path)?.replace("\r\n", "\n");
        if let Some(start) = page.find(&marker).map(|at| at + marker.len()) {
            let rows = page[start..].split_inclusive('\n').take_while(|line| line.starts_with('|'));
            let end = start + rows.map(str::len).sum::<usize>();
            return Ok((path, page, start..end));
        }
    }
    Err(format!("neither the manual nor lab/README.md has the line `{}`", marker.trim()).into())
}

pub fn shows(name: &str, report: &Report) -> Result<bool, Failure> {
    let (_, page, table) = find(name)?;
    Ok(page[table] == report.table.to_string())
}

pub fn write(name: &str, report: &Report) -> Result<(), Failure> {
    let (path, mut page, table) = find(name)?;
    page.replace_range(table, &report.table.to_string());
    fs::write(path, page)?;
    report.figure.as_ref().map_or(Ok(()), |figure| figure.save(&docs().join("plots")))
}
