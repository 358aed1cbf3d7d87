//! Markdown tables that also line up in a terminal.

use std::fmt;

use serde::Serialize;

/// A titled table. Columns of numbers are aligned to the right, and empty ones are left out.
#[derive(Debug, Clone, Serialize)]
pub struct Table {
    title: String,
    head: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: impl Into<String>, head: &[&str]) -> Self {
        Self { title: title.into(), head: head.iter().map(ToString::to_string).collect(), rows: Vec::new() }
    }

    /// Adds a row, which must have a cell for each column.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let row: Vec<_> = cells.into_iter().map(|cell| cell.replace('|', "\\|")).collect();
        assert_eq!(row.len(), self.head.len(), "a row of {:?}", self.title);
        self.rows.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {}\n", self.title)?;
        let mut lines = vec![String::from("|"); self.rows.len() + 2];
        for (column, head) in self.head.iter().enumerate() {
            let cells = || self.rows.iter().map(|row| &row[column]);
            if cells().all(String::is_empty) {
                continue;
            }
            let width = cells().chain([head]).map(|cell| cell.chars().count()).max().unwrap_or(0);
            let right = cells().all(|cell| cell.chars().next().is_none_or(|first| first.is_ascii_digit()));
            let pad = |cell: &String| if right { format!(" {cell:>width$} |") } else { format!(" {cell:width$} |") };
            let rule = format!("{}{}|", "-".repeat(width + 1), if right { ':' } else { '-' });
            for (line, cell) in lines.iter_mut().zip([pad(head), rule].into_iter().chain(cells().map(pad))) {
                line.push_str(&cell);
            }
        }
        lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_right_and_empty_columns_go() {
        let mut table = Table::new("T", &["Name", "None", "Time"]);
        table.row(["a|b", "", "9 s"].map(String::from));
        assert_eq!(table.to_string(), "### T\n\n| Name | Time |\n|------|-----:|\n| a\\|b |  9 s |\n");
    }
}
