//! Writing a command as a line that a user can paste into a shell.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// PowerShell takes each of these for a single quote.
const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

#[derive(Debug, Clone, Copy)]
pub enum Shell {
    Posix,
    /// Any version, including the 5.1 that comes with Windows and has no `&&`.
    PowerShell,
}

impl Shell {
    pub const USUAL: Self = if cfg!(windows) { Self::PowerShell } else { Self::Posix };

    /// The line that runs `arguments` in `directory`.
    pub fn line(self, directory: Option<&Path>, arguments: &[OsString]) -> String {
        let command = arguments.iter().map(|argument| self.quote(argument)).collect::<Vec<_>>().join(" ");
        let Some(directory) = directory else { return command };
        let change_directory = match self {
            Self::Posix => "cd",
            // Without the option, brackets in the path would be a pattern.
            Self::PowerShell => "cd -LiteralPath",
        };
        self.and_then(&format!("{change_directory} {}", self.quote(directory.as_os_str())), &command)
    }

    /// The line that runs `second` if `first` has succeeded.
    pub fn and_then(self, first: &str, second: &str) -> String {
        match self {
            Self::Posix => format!("{first} && {second}"),
            Self::PowerShell => format!("{first}; if ($?) {{ {second} }}"),
        }
    }

    fn quote(self, word: &OsStr) -> String {
        let word = word.to_string_lossy();
        match self {
            // Quoting fails only for NUL, which no path or argument can hold.
            Self::Posix => shlex::try_quote(&word).unwrap_or("''".into()).into_owned(),
            Self::PowerShell if is_plain_word(&word) => word.into_owned(),
            Self::PowerShell => {
                let mut quoted = String::from("'");
                for c in word.chars() {
                    quoted.push(c);
                    quoted.extend(SINGLE_QUOTES.contains(&c).then_some(c));
                }
                quoted + "'"
            }
        }
    }
}

/// Whether `word` is a name or an option. PowerShell would read a word that starts with a digit as a number.
fn is_plain_word(word: &str) -> bool {
    let name = word.trim_start_matches('-');
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_gets_paths_and_ids_as_plain_text() {
        let arguments = ["claude", "--resume", "1e3", "a’; $x"].map(OsString::from);
        assert_eq!(
            Shell::PowerShell.line(Some(Path::new(r"C:\it's [1]")), &arguments),
            r"cd -LiteralPath 'C:\it''s [1]'; if ($?) { claude --resume '1e3' 'a’’; $x' }"
        );
    }
}
