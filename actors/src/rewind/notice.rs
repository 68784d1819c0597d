//! Tells models and callers what a rewind did, in lists of bounded length.

use chrono::{DateTime, SubsecRound, Utc};
use entity::metadata::{Metadata, RewoundFiles};
use entity::rewind::{self, RewindScope};
use entity::{MessageId, Role, SessionId, message};
use protocol::Error;
use protocol::changes::Rewound;
use protocol::text::listed_paths;
use serde_json::{Value, json};

/// Each file that is not rewound comes with a sentence.
const MAX_REASONS: usize = 50;

/// Adds the fields of a rewind to a tool's reply.
pub(crate) fn add_to_reply(reply: &mut Value, result: &Result<Rewound, Error>) {
    let nothing = Rewound::default();
    let Rewound { rewound, not_rewound, head_moved } = result.as_ref().unwrap_or(&nothing);
    let (done, left) =
        (listed_paths(rewound), listed_paths(not_rewound.iter().take(MAX_REASONS).map(|file| &file.path)));
    reply["rewound"] = json!(rewound[..done]);
    reply["not_rewound"] = json!(not_rewound[..left]);
    for (key, left_out) in
        [("rewound_left_out", rewound.len() - done), ("not_rewound_left_out", not_rewound.len() - left)]
    {
        if left_out > 0 {
            reply[key] = left_out.into();
        }
    }
    if *head_moved {
        reply["head_moved"] = true.into();
    }
    if let Err(error) = result {
        reply["rewind_error"] = error.to_string().into();
    }
}

/// The same fields, as a line for a model.
pub(crate) fn describe(result: &Result<Rewound, Error>) -> String {
    let mut fields = json!({});
    add_to_reply(&mut fields, result);
    fields.to_string()
}

pub(super) fn message(
    intent: &rewind::Model,
    rewound: &Rewound,
    id: MessageId,
    session: SessionId,
    now: DateTime<Utc>,
) -> message::Model {
    let whose = match intent.scope {
        scope if scope.child() == Some(session) => "Your changes".into(),
        RewindScope::Task { child, .. } | RewindScope::LatestTask { child } => {
            format!("The changes of a task of subagent {child}")
        }
        RewindScope::Since(_) => "The latest changes in the workspace".into(),
    };
    let what = match intent.is_redo {
        true => "that had been taken back are restored",
        false => "have been taken back",
    };
    let text = format!(
        "{whose} {what}, in the files under `rewound`. Those under `not_rewound` are left as they were. \
         Read a file again before you rely on it.\n{}",
        describe(&Ok(rewound.clone()))
    );
    let not_rewound: Vec<_> = rewound.not_rewound.iter().map(|file| file.path.clone()).collect();
    let total = rewound.rewound.len() + not_rewound.len();
    let [paths, not_rewound] = [&rewound.rewound, &not_rewound].map(|paths| paths[..listed_paths(paths)].to_vec());
    let files =
        RewoundFiles { is_redo: intent.is_redo, left_out: total - paths.len() - not_rewound.len(), paths, not_rewound };
    let metadata = Some(Metadata { rewound: Some(files), ..Metadata::default() });
    message::Model { metadata, ..message::Model::new(id, session, Role::System, text, now) }
}

/// For a rewind that a crash cut short and that could not be finished, since whoever asked for it is gone.
pub(super) fn unfinished(error: &Error, id: MessageId, parent: SessionId) -> message::Model {
    let text = format!("Taking changes back was cut short, and could not be finished. Some files may be done. {error}");
    let metadata = Some(Metadata { rewind_unfinished: true, ..Metadata::default() });
    message::Model { metadata, ..message::Model::new(id, parent, Role::System, text, Utc::now().trunc_subsecs(6)) }
}
