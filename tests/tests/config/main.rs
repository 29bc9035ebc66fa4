//! Config files, configs inside an application's settings, and changes to a running process.

mod control;
mod defaults;
mod durations;
mod embedded;
mod format;
mod functions;
mod limits;
mod live;
mod mistakes;
mod reload;
mod scale;
mod spellings;
mod support;
mod text;
mod typos;
mod variables;

use resilience_core::Config;

const FORMAT_1: &str = include_str!("format-1.toml");
const FORMAT_2: &str = include_str!("format-2.toml");

/// Every setting of a config, without the place where it was written.
fn settings(config: &Config) -> String {
    format!("{config:?}").split("origin:").next().unwrap().to_owned()
}

#[track_caller]
fn read(text: &str) -> String {
    settings(&Config::from_toml(text).unwrap())
}

/// Loads these bytes from a file, which errors call `app.toml`, and installs them.
fn install_file(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    std::fs::write(&path, bytes).unwrap();
    Config::from_file(&path)
        .and_then(|config| config.install().map(|()| config))
        .map_err(|error| error.to_string().replace(path.to_str().unwrap(), "app.toml"))
}
