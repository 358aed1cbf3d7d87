//! Each command that writes, with its input and its checks as shell scripts.

/// One command, run in an empty folder that is also `HOME`.
pub struct Case {
    /// The arguments of `pwarc`.
    pub command: &'static str,
    /// Makes its input.
    pub prepare: &'static str,
    /// Prints the data that must be there before, during and after it.
    pub kept: &'static str,
    /// Prints its result.
    pub done: &'static str,
}

/// What every script can use.
pub const FUNCTIONS: &str = r#"
pi=.pi/agent/sessions claude=.claude/projects/-w/7c9e6679-7425-40de-944b-e07fc1f90ae7
gaf=$CHECKOUT/gunnar-archive/tests/fixtures/good zips=$CHECKOUT/chatbox-backup/tests/fixtures
sums() { find "$@" -name '.pwarc-*' -prune -o -type f -exec sha256sum {} + | sort -k 2; }
entries() { pwarc verify "$1" && pwarc list --json "$1" | grep -o '"sha256":"[^"]*"' | sort; }
package() { pwarc pack "$CHECKOUT/samples" -o p "$@"; }
sessions() {
    mkdir -p $pi $claude/tool-results
    cp -r "$CHECKOUT"/samples/* $pi
    echo '{"type":"user","sessionId":"'${claude##*/}'","uuid":"u","parentUuid":null,"cwd":"/w",'\
'"timestamp":"2026-01-01T00:00:00Z","message":{"role":"user","content":"Hello"}}' >$claude.jsonl
    echo 'A long result' >$claude/tool-results/one.txt
    find .pi .claude -exec touch -d 2026-07-01 {} +
}
archived() { sessions; pwarc sessions archive --agent pi,claude --age-days 0; }
exports() { for id; do pwarc sessions export "$id"; done; }
companion() {
    cat $claude/tool-results/one.txt || for p in .pi/agent/pwarc/state/archive/*companions*.pwarc; do
        pwarc cat "$p" ${claude##*/}/tool-results/one.txt && break
    done
}
everything() { exports 019d7c40 019e46fd 019cadc6 019cd3dc 019e8224 7c9e6679; companion; }
rollouts=$CHECKOUT/sessions/pwarc-store/tests/fixtures/release-0.1/originals/codex
threads() { cp -r "$rollouts" .codex; find .codex -exec touch -d 2026-07-01 {} +; }
each_rollout() {
    { sums .codex; for p in .pi/agent/pwarc/state/archive/*.pwarc; do [ ! -e "$p" ] || entries "$p"; done; } >found
    sums "$rollouts" | while read -r sum name; do grep -q "$sum" found; echo "$name"; done
}
mirrored() { sessions; pwarc sync init mirror --no-git; }
own=$pi/-$(echo "$HOME" | tr / -)--
turn() { echo '{"type":"message","id":"'$1'","parentId":null,"timestamp":"2026-01-01T00:00:01Z","text":"'$2'"}'; }
project() {
    mkdir -p $own
    for id in one two three; do
        echo '{"type":"session","version":3,"id":"'$id'","timestamp":"2026-01-01T00:00:00Z","cwd":"'$HOME'"}' >$own/$id.jsonl
        turn a "$id pays 100" >>$own/$id.jsonl
    done
    pwarc sync init mirror --no-git
    pwarc sync
}
somewhere() { for text; do grep -rqF --exclude-dir='.pwarc-*' "$text" .pi mirror; echo "$text"; done; }
conflict() { pwarc sync --json | grep -o '"conflict":"[^"]*"' | cut -d '"' -f 4; }
chats() { pwarc verify "$1" && pwarc list --json "$1" | grep -o '"id":"[^"]*"' | sort; }
"#;

const fn case(command: &'static str, prepare: &'static str, kept: &'static str, done: &'static str) -> Case {
    Case { command, prepare, kept, done }
}

pub const CASES: &[Case] = &[
    case("pack $pi -o p --force", "sessions; pwarc pack $pi/*notes* -o p", "pwarc cat p 019e8224", "entries p"),
    case("repack p -o p --force --dense", "package", "entries p", "pwarc list p"),
    case("remove p 019cadc6", "package --dense", "pwarc verify p; pwarc cat p 019e8224", "entries p"),
    case("unpack p -o out", "package", "entries p", "sums out"),
    case("salvage p -o out", "package; truncate -s -8 p", "head -c 999 p", "entries out"),
    case("sessions archive --agent pi,claude --age-days 0", "sessions", "everything", "sums $pi .claude"),
    case("sessions restore 019cadc6 019e8224 7c9e6679", "archived", "everything", "sums $pi .claude"),
    case("sessions archive --agent codex", "threads", "each_rollout", "sums .codex/sessions"),
    case(
        "sessions restore 019c0000-b",
        "threads; pwarc sessions archive --agent codex",
        "each_rollout",
        "sums .codex/sessions",
    ),
    case(
        "sessions delete --yes 019cadc6 7c9e6679",
        "archived",
        "exports 019d7c40 019e46fd 019cd3dc 019e8224",
        "for p in .pi/agent/pwarc/state/archive/*.pwarc; do entries $p; done | sort",
    ),
    case("sync --all", "mirrored", "sums $pi", "sums mirror | grep 'jsonl$'"),
    case(
        "sync --all --confirm-deletions",
        "mirrored; pwarc sync --all; rm $pi/*notes*/*",
        "sums $pi; find . -type f -exec grep -l '\"type\":\"session\".*019e8224' {} + | head -n 1 | wc -l",
        "sums mirror | grep 'jsonl$'",
    ),
    case(
        "sync resolve $(conflict) --mirror",
        "project; sed -i 's/pays 100/pays 900/' mirror/HOME/one.jsonl; conflict",
        "somewhere 'one pays 100' 'one pays 900'",
        "sums $pi mirror | grep -v /lock/",
    ),
    case(
        "sync undelete --all",
        "project; rm $own/t*; pwarc sync --confirm-deletions",
        "somewhere 'two pays 100' 'three pays 100'",
        "sums $pi mirror | grep -v /lock/",
    ),
    case(
        "sync prune",
        "project; turn b more | tee -a $own/one.jsonl >>$own/two.jsonl; pwarc sync; rm $own/two.jsonl; pwarc sync",
        "sums $pi; sums .pi/agent/pwarc-local/sync/*/projects/HOME/backups/removed",
        "sums .pi/agent/pwarc-local/sync/*/projects/HOME/backups",
    ),
    case(
        "sessions hide 019cadc6 7c9e6679",
        "archived; pwarc sessions hide 019e8224",
        "everything; pwarc sessions list --json | grep -c 019e8224 || :",
        "pwarc sessions list --json | grep -o '\"sessionId\":\"[^\"]*\"' | sort",
    ),
    case(
        "gunnar cut r -o a --force",
        "pwarc gunnar restore $gaf/sub-g2.full.gaf --into r; cp $gaf/sub-g1.full.gaf a",
        "pwarc verify a; sums r",
        "sums a",
    ),
    case(
        "gunnar fold $gaf/sub-g1.full.gaf $gaf/sub-g1-g2.inc.gaf -o a --force",
        "cp $gaf/sub-g1.full.gaf a",
        "pwarc verify a; echo sound",
        "sums a",
    ),
    case(
        "gunnar restore $gaf/sub-g2.full.gaf --into r",
        ":",
        "[ ! -e r ] || pwarc gunnar cut r -o - | cmp - $gaf/sub-g2.full.gaf; echo whole",
        "sums r",
    ),
    case(
        "gunnar restore $gaf/sub-g1-g2.inc.gaf --into r",
        "pwarc gunnar restore $gaf/sub-g1.full.gaf --into r",
        "pwarc gunnar cut r --base $gaf/sub-g1.full.gaf -o - >/dev/null; echo grown",
        "sums r",
    ),
    case(
        "chatbox import $zips/full.zip --into s",
        "pwarc chatbox import $zips/unicode.zip --into s",
        "pwarc chatbox export s -o z --force; chats $zips/unicode.zip >ids; chats z | grep -Fxf ids",
        "pwarc chatbox export s -o z --force; chats z",
    ),
    case(
        "chatbox export s -o z --force",
        "pwarc chatbox import $zips/full.zip --into s; cp $zips/empty.zip z",
        "pwarc verify z; sums s",
        "chats z",
    ),
    case(
        "chatbox merge z $zips/full.zip -o z --force",
        "cp $zips/unicode.zip z",
        "chats $zips/unicode.zip >ids; chats z | grep -Fxf ids",
        "chats z",
    ),
    case(
        "chatbox convert z -o z --force --skip-broken",
        "head -c -100 $zips/full.zip >z",
        "pwarc chatbox convert z -o whole --force --skip-broken; chats whole",
        "chats z",
    ),
    case("chatbox markdown z -o out", "cp $zips/full.zip z", "sums z", "sums out"),
];
