//! `wait_subagents`: when a wait ends, and what it takes with it.

use serde_json::json;

use super::Parent;
use super::requests::{Awaits, Caller, Request, RequestId};
use crate::session::delivery;
use crate::session::outcome::progress_report;
use crate::session::step::Step;
use crate::tools::subagent::Until;

#[derive(Clone, Copy, PartialEq)]
enum WaitEnd {
    Satisfied,
    TimedOut,
    UserSpoke,
}

impl Parent {
    pub(super) fn answer_waits(&mut self, step: &mut Step) {
        let mut waits = self.requests_where(|request| matches!(request.awaits, Awaits::Children(_)));
        // Those that only read come first, so that they see what the model is about to take.
        waits.sort_by_key(|id| self.claims(*id));
        for id in waits {
            let Request { caller, awaits } = &self.requests[&id];
            let one_will_do = *awaits == Awaits::Children(Until::Any) && !self.pending.is_empty();
            match caller {
                Caller::Client(responder, _) if responder.is_gone() => _ = self.close(id, step),
                _ if one_will_do || !self.has_busy_child() => self.end_wait(id, WaitEnd::Satisfied, step),
                Caller::Model { .. } if self.conversation.waiting_message().is_some() => {
                    self.end_wait(id, WaitEnd::UserSpoke, step)
                }
                _ => {}
            }
        }
    }

    pub(super) fn wait_overdue(&mut self, id: RequestId, step: &mut Step) {
        // A wait whose client has gone is closed here, and leaves no stored reply for a repeat to find.
        self.answer_waits(step);
        self.end_wait(id, WaitEnd::TimedOut, step);
    }

    fn end_wait(&mut self, id: RequestId, why: WaitEnd, step: &mut Step) {
        let running: Vec<_> =
            self.running().map(|child| progress_report(&child.row, Some(&child.progress), step.now)).collect();
        let mut waited = json!({
            "success": true,
            "all_completed": !self.has_busy_child(),
            "timed_out": why == WaitEnd::TimedOut,
        });
        if why == WaitEnd::UserSpoke {
            waited["interrupted_by_user"] = true.into();
        }
        let (waited, count) = delivery::wait_reply(waited, &self.pending, running, self.reply_limit(id));
        let delivered = self.deliver_oldest(if self.claims(id) { count } else { 0 }, step);
        self.resolve_delivering(id, Ok(waited), delivered, step);
    }
}
