//! The order of sessions in shared blocks, which gain from what neighbours have in common.

use std::collections::HashMap;

use agent_session::Identity;

/// Brings together the sessions of one agent and project, oldest first, with each fork behind its parent wherever it was
/// made. What is not a session comes first. Items that nothing tells apart keep their order.
pub(crate) fn by_kinship<T>(mut items: Vec<(T, Option<&Identity>)>) -> Vec<T> {
    items.sort_by_key(|(_, identity)| identity.map(|identity| (identity.agent, &identity.cwd, identity.started)));
    let sessions = || items.iter().enumerate().filter_map(|(at, (_, identity))| Some((at, (*identity)?)));
    let by_id: HashMap<_, _> = sessions().rev().map(|(at, session)| (&session.id, at)).collect();
    let mut forks = vec![Vec::new(); items.len()];
    let mut is_fork = vec![false; items.len()];
    for (at, session) in sessions() {
        if let Some(&parent) = session.parent.as_ref().and_then(|id| by_id.get(id)) {
            forks[parent].push(at);
            is_fork[at] = true;
        }
    }

    let mut items: Vec<_> = items.into_iter().map(|(item, _)| Some(item)).collect();
    let mut sorted = Vec::with_capacity(items.len());
    // The second round finds sessions that claim to be each other's parents.
    for root in (0..items.len()).filter(|&at| !is_fork[at]).chain(0..items.len()) {
        let mut family = vec![root];
        while let Some(at) = family.pop() {
            if let Some(item) = items[at].take() {
                sorted.push(item);
                family.extend(forks[at].iter().rev());
            }
        }
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each session is its id, project, day and parent.
    fn order(sessions: &[(&'static str, &str, u8, &str)]) -> String {
        let identify = |&(id, cwd, day, parent): &(&str, &str, u8, &str)| {
            let header = format!(
                r#"{{"type":"session","id":"{id}","cwd":"{cwd}","timestamp":"2026-01-0{day}T00:00:00.000Z","parentSession":"C:\\pi\\2026-01-01T00-00-00-000Z_{parent}.jsonl"}}"#
            );
            agent_session::identify(header.as_bytes(), "a.jsonl".as_ref())
        };
        let identities: Vec<_> = sessions.iter().map(identify).collect();
        by_kinship(sessions.iter().map(|session| session.0).zip(identities.iter().map(Option::as_ref)).collect())
            .concat()
    }

    #[test]
    fn projects_stay_together_in_the_order_of_time() {
        assert_eq!(
            order(&[("d", "/y", 4, "-"), ("b", "/x", 3, "-"), ("c", "/y", 2, "-"), ("a", "/x", 1, "-")]),
            "abcd"
        );
    }

    #[test]
    fn forks_follow_their_parents_across_time_and_projects() {
        let sessions = [
            ("e", "/x", 2, "gone"),
            ("d", "/x", 9, "a"),
            ("c", "/w", 8, "b"),
            ("b", "/x", 5, "a"),
            ("a", "/x", 1, "-"),
        ];
        assert_eq!(order(&sessions), "abcde");
    }

    #[test]
    fn cycles_and_twins_lose_no_session() {
        assert_eq!(
            order(&[("a", "/x", 1, "b"), ("b", "/x", 2, "a"), ("c", "/x", 3, "c"), ("c", "/x", 4, "-")]),
            "cabc"
        );
    }
}
