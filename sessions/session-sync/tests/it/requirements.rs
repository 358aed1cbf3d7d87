//! The 70 rules of pi-session-sync's design, each with the test that holds us to it, or the decision that replaces it.

use std::path::Path;

use self::Proof::{Elsewhere, Replaced, Test};
use crate::{
    archive, backups, conflicts, damaged, deletion, faults, git, guards, merge, mirroring, settings, simulation,
};

enum Proof {
    /// A test of this crate.
    Test(fn()),
    /// What we do instead, and its test.
    Replaced(&'static str, fn()),
    /// A file of the workspace, and the name of a test in it.
    Elsewhere(&'static str, &'static str),
}

const CLI: &str = "pwarc-cli/tests/it/sync.rs";
const EXTENSION: &str = "pi-extension/test/extension.test.ts";

#[rustfmt::skip]
const RULES: [(u8, &str, &[Proof]); 70] = [
    (1, "two configuration files; the project's wins", &[Replaced("the project's is read only if it is trusted", settings::a_trusted_projects_values_win_and_prefixes_are_merged)]),
    (2, "$schema, an example and a schema", &[Test(settings::the_example_and_the_schema_agree_with_the_code)]),
    (3, "the sessions root is Pi's", &[Test(settings::the_sessions_root_is_found_as_pi_finds_it)]),
    (4, "portable names", &[Test(settings::portable_names_follow_the_naming_rules), Test(mirroring::a_project_lands_in_one_place_with_each_machines_own_cwd)]),
    (5, "no symbolic links", &[#[cfg(unix)] Test(guards::no_link_is_followed)]),
    (6, "a shard holds the project's state", &[Replaced("baselines, backups and the journal stay on each machine", mirroring::baselines_and_backups_stay_on_each_machine), Test(guards::a_held_lock_is_never_taken_over)]),
    (7, "global.json", &[Test(guards::a_root_that_is_not_ours_is_refused), Test(git::only_managed_files_are_committed)]),
    (8, "sync at shutdown", &[Elsewhere(CLI, "on_obeys_the_configuration_and_is_quiet"), Elsewhere(EXTENSION, "quitting uploads")]),
    (9, "sync at start-up freezes a replaced session", &[Replaced("an open session is deferred, or replaced and reloaded", mirroring::an_open_session_is_uploaded_but_not_replaced), Elsewhere(EXTENSION, "a sync at start reloads the session")]),
    (10, "sync on demand", &[Elsewhere(CLI, "two_machines_meet_through_git")]),
    (11, "all projects, one lock, one commit", &[Test(git::all_projects_make_one_commit), Test(mirroring::all_visits_the_projects_of_both_sides)]),
    (12, "copy one side's change, merge two", &[Test(mirroring::one_sides_change_is_copied_and_two_are_merged), Test(simulation::three_machines_converge_and_lose_no_turn)]),
    (13, "additions and deletions carry over", &[Test(merge::pis_own_files_merge_to_the_recommended_order), Test(deletion::a_turn_that_is_cut_out_of_a_conversation_is_deleted_everywhere), Replaced("a missing branch would be a guess, so rule 14 holds", deletion::a_missing_branch_is_a_conflict_since_another_machines_copy_looks_the_same), Replaced("a missing end is an older copy", deletion::an_older_copy_is_brought_forward), Test(deletion::cutting_the_end_off_needs_a_confirmation)]),
    (14, "a guess is a conflict", &[Test(conflicts::a_conflict_archives_both_versions_and_the_baseline_once)]),
    (15, "sameIdConflict", &[Test(merge::one_id_with_two_contents_follows_the_policy)]),
    (16, "deletionConflict", &[Test(deletion::a_deletion_against_a_change_follows_the_policy)]),
    (17, "initialize", &[Test(mirroring::initialize_governs_files_without_a_baseline)]),
    (18, "the header is validated", &[Test(damaged::headers_and_entries_need_their_fields), Replaced("a lost header is rejoined", damaged::a_file_that_pi_recreated_without_its_header_is_rejoined)]),
    (19, "impossible dates are rejected", &[Test(damaged::headers_and_entries_need_their_fields)]),
    (20, "entries are validated", &[Test(damaged::headers_and_entries_need_their_fields), Replaced("version 1 is a list of lines", merge::a_file_without_ids_merges_only_with_its_prefix), Test(merge::two_migrations_of_one_file_are_matched_by_position)]),
    (21, "an invalid file is archived raw", &[Replaced("a torn line is skipped if the tree is whole", damaged::every_damaged_file_has_its_result_on_either_side)]),
    (22, "cwd must map to the shard", &[Test(damaged::a_cwd_of_another_project_is_never_rewritten_by_guess), Replaced("a shared folder is routed by header", mirroring::all_visits_the_projects_of_both_sides)]),
    (23, "one id under two names", &[Test(damaged::one_id_under_two_names_is_an_identity_conflict), Replaced("a cloud copy is merged", damaged::a_cloud_services_conflict_copy_is_merged)]),
    (24, "cwd is a URI in the mirror and the archive", &[Test(mirroring::a_project_lands_in_one_place_with_each_machines_own_cwd), Test(conflicts::a_conflict_archives_both_versions_and_the_baseline_once)]),
    (25, "a local write gives cwd this machine's path", &[Test(mirroring::an_absolute_cwd_in_an_adopted_mirror_is_migrated)]),
    (26, "no cwd is rewritten by guess", &[Test(damaged::a_cwd_of_another_project_is_never_rewritten_by_guess)]),
    (27, "parentSession is stored as it is", &[Test(mirroring::parent_session_is_kept_in_the_mirror_and_mapped_where_it_is_known)]),
    (28, "parentSession is mapped where provable", &[Replaced("any machine's project folder counts", mirroring::parent_session_is_kept_in_the_mirror_and_mapped_where_it_is_known)]),
    (29, "tombstones for files and entries", &[Replaced("each is a file of its own", deletion::a_deleted_file_goes_everywhere_with_a_copy_kept_on_each_machine), Test(deletion::an_emptied_folder_deletes_nothing_without_a_confirmation), Test(archive::an_archived_session_stays_away_until_someone_goes_on_with_it)]),
    (30, "a deleted entry never returns", &[Test(deletion::a_deleted_entry_never_returns)]),
    (31, "a tombstone orphans nothing", &[Test(deletion::a_deletion_that_would_orphan_a_turn_is_a_conflict_until_resolve_clears_it)]),
    (32, "only resolve clears tombstones", &[Test(deletion::a_deletion_that_would_orphan_a_turn_is_a_conflict_until_resolve_clears_it), Replaced("so does undelete", deletion::undelete_brings_a_session_back_everywhere)]),
    (33, "backups and a journal", &[Test(mirroring::baselines_and_backups_stay_on_each_machine), Test(faults::a_merge_survives_every_fault), Replaced("one that holds nothing of its own expires", backups::a_sync_removes_spare_backups_once_they_are_a_month_old)]),
    (34, "no deletion without a copy", &[Test(faults::deletions_survive_every_fault)]),
    (35, "a link swapped in midway", &[#[cfg(unix)] Test(guards::a_link_swapped_in_at_any_moment_sends_no_write_outside)]),
    (36, "an unfinished rollback", &[Test(git::a_rollback_that_cannot_finish_names_the_copies_and_pauses_checkpoints)]),
    (37, "a failed archive write leaves no snapshot", &[Test(faults::archiving_a_conflict_survives_every_fault)]),
    (38, "requireGit", &[Test(git::the_root_must_be_the_top_of_a_repository)]),
    (39, "only managed paths; no fetch or push", &[Test(git::only_managed_files_are_committed), Test(git::clones_join_their_additions_and_an_unfinished_merge_stops_the_sync)]),
    (40, "literal pathspecs", &[Test(git::a_label_is_no_glob)]),
    (41, "a checkpoint after each sync and resolve", &[Test(git::only_managed_files_are_committed), Test(git::a_resolve_is_committed_with_its_snapshots_and_succeeds_even_if_git_fails)]),
    (42, "managed paths were clean", &[Test(git::uncommitted_managed_files_stop_checkpoints_until_one_is_asked_for)]),
    (43, "HEAD did not move", &[Test(git::a_moved_head_stops_the_checkpoint)]),
    (44, "exactly our changes", &[Test(git::someone_elses_change_or_rename_stops_the_checkpoint), Test(git::a_resolve_is_committed_with_its_snapshots_and_succeeds_even_if_git_fails)]),
    (45, "no rename and no recovery file", &[Test(git::someone_elses_change_or_rename_stops_the_checkpoint), Test(git::a_rollback_that_cannot_finish_names_the_copies_and_pauses_checkpoints)]),
    (46, "global.json has our bytes", &[Test(git::a_changed_global_file_stops_the_checkpoint)]),
    (47, "a failed commit fails no resolve", &[Test(git::a_resolve_is_committed_with_its_snapshots_and_succeeds_even_if_git_fails)]),
    (48, "three locks", &[Test(guards::a_sync_of_all_holds_three_locks_that_name_their_owner)]),
    (49, "the Git lock covers precheck and commit", &[Test(git::a_held_git_lock_skips_only_the_commit), Test(guards::a_sync_of_all_holds_three_locks_that_name_their_owner)]),
    (50, "a held Git lock skips the commit", &[Test(git::a_held_git_lock_skips_only_the_commit)]),
    (51, "no lock is taken over", &[Replaced("a lock ends with its process", guards::a_held_lock_is_never_taken_over)]),
    (52, "the owner file", &[Test(guards::a_sync_of_all_holds_three_locks_that_name_their_owner)]),
    (53, "status shows the settings", &[Elsewhere(CLI, "status_shows_every_setting"), Test(conflicts::status_counts_and_changes_nothing)]),
    (54, "status counts", &[Test(conflicts::status_counts_and_changes_nothing)]),
    (55, "status gives reasons", &[Test(conflicts::status_gives_the_reason_instead_of_a_zero)]),
    (56, "sync refuses while Pi is busy", &[Elsewhere(EXTENSION, "while Pi is busy")]),
    (57, "conflicts", &[Test(conflicts::a_conflict_archives_both_versions_and_the_baseline_once), Elsewhere(CLI, "a_conflict_is_a_negative_answer_until_it_is_resolved")]),
    (58, "resolve adopts a valid snapshot", &[Test(conflicts::resolve_adopts_no_invalid_or_tampered_snapshot)]),
    (59, "--merge uses the archived baseline", &[Test(conflicts::resolve_merges_from_the_archived_baseline)]),
    (60, "--merge fails cleanly", &[Test(conflicts::a_merge_that_cannot_be_made_changes_nothing)]),
    (61, "what a resolve replaces", &[Test(conflicts::resolve_adopts_a_side_in_all_three_places)]),
    (62, "a failed resolve rolls back", &[Test(faults::a_resolve_survives_every_fault)]),
    (63, "resolve refuses while busy or locked", &[Test(conflicts::resolve_refuses_an_open_session_and_a_held_lock), Elsewhere(EXTENSION, "while Pi is busy")]),
    (64, "unlock", &[Test(guards::unlock_removes_a_dead_owner_and_nothing_else)]),
    (65, "unlock checks the owner twice", &[Test(guards::unlock_spares_an_owner_that_may_be_alive_or_has_changed)]),
    (66, "a fallback host name proves nothing", &[Test(guards::unlock_spares_an_owner_that_may_be_alive_or_has_changed)]),
    (67, "--force affects locks only", &[Test(guards::unlock_removes_a_dead_owner_and_nothing_else), Elsewhere(EXTENSION, "while Pi is busy")]),
    (68, "all skips linked folders", &[#[cfg(unix)] Test(guards::all_skips_a_linked_project_folder), Replaced("it visits the mirror's projects too", mirroring::all_visits_the_projects_of_both_sides)]),
    (69, "a flat folder is unsupported", &[Replaced("its files are grouped by header", mirroring::a_flat_folder_is_grouped_by_header)]),
    (70, "no way to undo a tombstone", &[Replaced("undelete does it", deletion::undelete_brings_a_session_back_everywhere)]),
];

/// The compiler checks that this crate's tests exist, and the harness runs them.
#[test]
fn every_rule_has_its_proof() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for ((number, rule, proofs), expected) in RULES.iter().zip(1..) {
        assert!(*number == expected && (!proofs.is_empty() || !cfg!(unix)), "{rule}");
        for proof in *proofs {
            match proof {
                Test(_test) => println!("{number}. {rule}"),
                Replaced(decision, _test) => println!("{number}. {rule}; instead: {decision}"),
                Elsewhere(file, test) => {
                    let source = std::fs::read_to_string(workspace.join(file)).unwrap();
                    assert!(source.contains(test), "rule {number}: {file} has no test {test:?}");
                }
            }
        }
    }
}
