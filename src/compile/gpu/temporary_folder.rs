//! hiprtc works in files, and fails without a message where it cannot make them.

use std::env;

use crate::error::Error;

/// LLVM takes the first of these that is set.
const VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"];

/// What is wrong with the folder that hiprtc would use, if anything.
pub(super) fn problem() -> Option<Error> {
    let is_set = |name| Some((name, env::var_os(name)?));
    let Some((variable, folder)) = VARIABLES.into_iter().find_map(is_set) else {
        return (tempfile::tempdir().err()).map(|cause| Error::io(env::temp_dir(), cause));
    };
    let is_unusable = tempfile::tempdir_in(&folder).is_err();
    is_unusable.then(|| Error::InvalidSetting {
        what: variable,
        value: folder.to_string_lossy().into_owned(),
        expected: "a folder that exists, where hiprtc can write its files",
    })
}
