//! Chatbox backups. The files are the fixtures of chatbox-backup, which Chatbox's own code wrote or judged.

use anyhow::Result;
use pwarc_testkit::read_tree;

use super::Format;
use super::vector::{Step, Vectors};
use crate::project::root;

pub const FORMAT: Format =
    Format { name: "chatbox", vectors, tests: ("chatbox-backup", TESTS), commands: &[("verify", "verify {file}")] };

/// The rule, whether the files are valid, their folder, and their names without `.zip`.
const FILES: &[(&str, bool, &str, &str)] = &[
    ("C1", true, "", "empty full conversations-only"),
    ("C1", false, "bad/", "leading-bytes too-short trailing-bytes truncated"),
    ("C2", true, "variants/", "sizes-in-header all-stored descriptor-signed descriptor-and-sizes manifest-first"),
    (
        "C2",
        true,
        "variants/",
        "archive-comment extra-field gap-between-entries central-directory-reversed python-zipfile",
    ),
    (
        "C2",
        true,
        "variants/",
        "zip64-local-sizes zip64-descriptor zip64-descriptor-zero-sizes zip64-end-record-real-values",
    ),
    ("C2", true, "variants/", "deflate-flushed-pieces deflate-flushed-pieces-descriptor deflate-level-0"),
    ("C2", true, "variants/", "zero-byte-stored zero-byte-deflated"),
    ("C2", true, "bad/", "zip64-sentinel-offsets"),
    ("C2", false, "bad/", "corrupt-deflate method-bzip2"),
    ("C2", false, "variants/", "deflate-finished-streams-joined deflate-no-final-block encrypted-flag-only"),
    ("C3", true, "", "ids"),
    ("C3", true, "variants/", "ascii-no-utf8-flag utf8-name-with-flag"),
    (
        "C3",
        false,
        "bad/",
        "duplicate-entry path-absolute path-backslash path-dot-segment path-dotdot path-empty-segment",
    ),
    ("C4", true, "", "nested-zip"),
    ("C4", true, "unimportable/", "false-descriptor signature-in-directory"),
    (
        "C4",
        true,
        "variants/",
        "wrong-entry-count zip64-end-record-count-ffff nested-stored-sizes nested-stored-descriptor",
    ),
    ("C4", true, "variants/", "false-descriptor-sizes false-descriptor-descriptor false-descriptor-bit3-with-sizes"),
    ("C6", true, "bad/", "directory-entry"),
    ("C6", false, "bad/", "missing-entry no-entries no-manifest unknown-entry unlisted-resource"),
    ("C6", false, "variants/", "entry-not-in-central-directory"),
    ("C7", false, "bad/", "declared-json-too-large declared-resource-too-large"),
    ("C8", true, "", "unicode"),
    ("C8", true, "variants/", "unknown-manifest-fields"),
    ("C8", false, "bad/", "manifest-not-json session-invalid-utf8"),
    ("C9", true, "variants/", "date-no-fraction date-nanoseconds empty-export-items"),
    (
        "C9",
        false,
        "bad/",
        "app-name checksum-uppercase date-offset empty-mime export-item format-name meta-no-sort-order",
    ),
    ("C9", false, "bad/", "meta-type no-storage-keys no-warnings-field null-meta-field null-optional resource-kind"),
    ("C9", false, "bad/", "version-1 version-3 warning-code"),
    ("C10", true, "", "zero-byte"),
    ("C10", false, "bad/", "checksum-mismatch resource-outside-folders size-mismatch"),
    ("C10", false, "variants/", "wrong-crc"),
    ("C11", false, "bad/", "duplicate-key-across duplicate-resource-id duplicate-session-id meta-id-mismatch"),
    ("C12", true, "variants/", "shared-scope-one-session"),
    ("C12", false, "bad/", "resource-unknown-session scope-session-without-session session-repeats-resource"),
    ("C12", false, "bad/", "session-unknown-resource"),
    ("C13", true, "variants/", "wrong-dedup-count"),
    ("C13", false, "bad/", "stats-mismatch"),
    ("C14", false, "bad/", "null-message session-no-name session-settings-not-object settings-not-object"),
    ("C16", true, "", "missing"),
    ("C16", true, "variants/", "undeclared-reference reference-without-ownership"),
    ("C17", true, "", "encodings"),
];

const LEGACY: [&str; 5] =
    ["v5-array", "v5-array-no-settings", "v9-keys-stale-array", "v15-keys-no-list", "v15-keys-records"];

const TESTS: &[(&str, &[&str])] = &[
    ("C1", &["legacy::c1_other_json_is_not_taken_for_an_empty_backup"]),
    ("C5", &["reader::c5_c7_overlaps_and_lying_sizes_are_refused"]),
    ("C6", &["reader::c6_a_backup_that_was_zipped_again_is_read_and_converts_to_the_safe_form"]),
    ("C8", &["reader::c8_unknown_fields_and_what_they_refer_to_survive_a_conversion"]),
    ("C10", &["reader::a_cut_at_any_byte_is_refused_and_no_changed_byte_changes_what_is_read"]),
    ("C15", &["export::c15_the_references_of_later_versions_are_collected"]),
    ("C16", &["legacy::c16_a_conversion_has_the_same_chats_and_a_warning_for_each_dangling_key"]),
    ("C17", &["properties::export_then_import_is_the_identity"]),
    ("C18", &["golden::c17_c18_each_export_has_the_manifest_and_content_of_that_of_chatbox"]),
    (
        "C19",
        &[
            "secrets::c19_none_of_the_planted_secrets_leaves",
            "secrets::c19_a_credential_that_is_known_anywhere_leaves_through_no_other_field",
        ],
    ),
    ("C20", &["export::c20_the_form_is_safe_and_the_same_for_any_number_of_threads"]),
    ("C21", &["export::c21_tiny_chats_are_padded_to_under_two_thousand_in_two_mebibytes"]),
    ("C22", &["export::c22_a_crc_that_spells_the_signature_cannot_be_taken_for_an_entry"]),
    ("C23", &["legacy::c23_odd_shapes_lose_no_chat"]),
    ("C24", &["legacy::c23_c24_each_import_equals_that_of_chatbox_but_for_its_faults"]),
    ("C25", &["golden::c25_replacing_on_collision_equals_that_of_chatbox"]),
    ("C26", &["golden::c26_each_import_equals_that_of_chatbox"]),
    ("C27", &["golden::c27_a_snapshot_follows_the_renewed_memory_token"]),
    (
        "C28",
        &["keep_keys::c28_a_key_whose_host_stays_is_kept", "keep_keys::c28_a_key_is_never_pointed_at_another_host"],
    ),
    (
        "C29",
        &[
            "properties::c29_merging_loses_nothing_and_is_idempotent",
            "merge::c29_the_fields_of_a_version_that_gives_way_are_taken_over_or_named",
        ],
    ),
    ("C30", &["faults::c30_a_failure_or_cancellation_at_any_store_call_leaves_the_store_as_it_was"]),
];

fn vectors() -> Result<Vectors> {
    let mut fixtures = read_tree(&root().join("chatbox-backup/tests/fixtures"));
    let mut vectors = Vectors::default();
    let zips = FILES.iter().flat_map(|&(rule, valid, folder, names)| {
        names.split(' ').map(move |name| (rule, valid, format!("{folder}{name}.zip")))
    });
    for (rule, valid, source) in zips.chain(LEGACY.map(|name| ("C1", true, format!("legacy/{name}.json")))) {
        let name = source.rsplit('/').next().unwrap_or_default();
        let file = format!("{}/{name}", if valid { "valid" } else { "invalid" });
        vectors.files.extend(fixtures.remove(&source).map(|bytes| (file.clone(), bytes)));
        vectors.add(rule, file, [Step::Verify { valid }]);
    }
    Ok(vectors)
}
