//! One project, as it stands on both sides. The other modules add the steps of planning to [`Planner`].

use pwarc_core::fs::Dir;

use super::context::Context;
use super::folder::Folder;
use crate::disk::conflicts::Conflicts;
use crate::disk::records::Records;
use crate::disk::state::{Index, ProjectState};
use crate::error::Result;
use crate::syncer::Project;

/// A project to sync, with Pi's folder for it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub project: &'a Project,
    pub folder: &'a Folder,
    /// Whether this project answers for the folder's files that name no project of that folder.
    pub takes_strays: bool,
}

pub(crate) struct Planner<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) project: &'a Project,
    pub(super) folder: &'a Folder,
    pub(super) takes_strays: bool,
    pub(super) state: &'a ProjectState,
    pub(super) index: &'a Index,
    /// The project's folder in the mirror.
    pub(super) mirror_dir: Option<Dir>,
    pub(super) records: Records,
    pub(super) conflicts: Conflicts,
}

impl<'a> Planner<'a> {
    pub fn open(
        context: &'a Context<'a>,
        subject: Subject<'a>,
        state: &'a ProjectState,
        index: &'a Index,
    ) -> Result<Self> {
        let name = &subject.project.name;
        Ok(Self {
            context,
            project: subject.project,
            folder: subject.folder,
            takes_strays: subject.takes_strays,
            state,
            index,
            mirror_dir: context.mirror.folder(name)?,
            records: Records::list(&context.mirror, name)?,
            conflicts: Conflicts::list(&context.mirror, name)?,
        })
    }
}
