//! The backup, between folders that stand for machines.

mod backup;
mod faults;
mod forget;
mod frozen;
mod long_run;
mod losses;
mod machine;
mod restore;
mod safety;
