//! A glob's `{a,b}`, which neither git's patterns nor grep's know.

const MAX_ALTERNATIVES: usize = 100;

/// Each glob that `glob` stands for, or `None` if there are too many. A `{` that is never closed stays.
pub fn expand(glob: &str) -> Option<Vec<String>> {
    let (mut globs, mut pending) = (Vec::new(), vec![glob.to_owned()]);
    while let Some(glob) = pending.pop() {
        if globs.len() + pending.len() > MAX_ALTERNATIVES {
            return None;
        }
        match last_opening(&glob).and_then(|at| Some((&glob[..at], glob[at + 1..].split_once('}')?))) {
            Some((before, (choices, after))) => {
                pending.extend(choices.split(',').map(|choice| [before, choice, after].concat()));
            }
            None => globs.push(glob),
        }
    }
    Some(globs)
}

/// `\{` and `[{]` mean the character itself.
pub fn last_opening(glob: &str) -> Option<usize> {
    glob.rmatch_indices('{').map(|(at, _)| at).find(|&at| !glob[..at].ends_with(['\\', '[']))
}
