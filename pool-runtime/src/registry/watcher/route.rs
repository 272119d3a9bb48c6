//! The names that lead to some files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Files;

/// Every link that is followed to reach the files, and the files themselves or, of one that is
/// missing, the first step that is. Each is named in its real directory. A save by rename and the
/// link swap of a Kubernetes ConfigMap each replace one of them.
#[derive(Clone, PartialEq)]
pub(super) struct Route(pub BTreeSet<PathBuf>);

impl Route {
    pub fn to(files: &Files) -> Self {
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let (mut steps, mut pending) = (BTreeSet::new(), Vec::from_iter(files.iter().cloned()));
        while let Some(path) = pending.pop() {
            for link in path.ancestors().filter(|step| step.is_symlink()).filter_map(real) {
                let target = link.read_link().ok().and_then(|it| Some(link.parent()?.join(it)));
                pending.extend(target.filter(|_| steps.insert(link)));
            }
            steps.extend(path.ancestors().find_map(real));
        }
        Self(steps)
    }
}
