//! Mirror Pi sessions between machines, with a three-way merge.
