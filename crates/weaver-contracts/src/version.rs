use crate::Invalid;

/// The version of the Weaver spec that these types follow.
pub const CONTRACT_VERSION: &str = "0.8.0";

/// Whether payloads of spec `version` can be exchanged with this crate: the major numbers match.
pub fn is_compatible(version: &str) -> Result<bool, Invalid> {
    Ok(major(version)? == major(CONTRACT_VERSION)?)
}

fn major(version: &str) -> Result<u64, Invalid> {
    let release = version.split(['-', '+']).next().unwrap_or(version);
    let numbers: Result<Vec<u64>, _> = release.split('.').map(str::parse).collect();
    match numbers.as_deref() {
        Ok([major, _, _]) => Ok(*major),
        _ => Err(Invalid(format!("{version:?} is not a version such as {CONTRACT_VERSION}"))),
    }
}
