//! Stopping a parent: its run and all its children, waited for no longer than the grace period.

use entity::session::StopRequest;
use entity::{EndReason, Initiator};
use protocol::limits::seconds;
use protocol::wire::{self, Event};
use protocol::{Error, Refusal};
use store::Write;

use super::{Parent, ParentEffect, ParentJob};
use crate::journal::Effect;
use crate::session::child::{Cancel, ChildInput};
use crate::session::conversation::RunEnd;
use crate::session::step::{Control, Responder, Step, TimerId};

pub(super) struct ParentStop {
    pub awaits_run: bool,
    /// Absent once the grace period is over, when the children are no longer waited for.
    timer: Option<TimerId>,
    callers: Vec<(Responder<wire::Session>, AfterStop)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AfterStop {
    Keep,
    Delete,
}

impl Parent {
    pub(super) fn begin_stop(&mut self, caller: Responder<wire::Session>, afterwards: AfterStop, step: &mut Step) {
        self.forget_model_requests(step);
        let by = self.outside_initiator();
        if self.stop.is_none() && afterwards == AfterStop::Keep {
            self.tell_of_stopped_children(step);
        }
        self.stop_children(by, step);
        match self.conversation.run() {
            Some(_) => {
                let inbox = self.conversation.inbox_length();
                self.conversation
                    .stop(StopRequest { reason: EndReason::Cancelled, inbox, by: Some(by), rewind: false }, step);
            }
            None => self.conversation.place_inbox(step),
        }

        let fresh = ParentStop { awaits_run: self.conversation.run().is_some(), timer: None, callers: Vec::new() };
        let mut stop = self.stop.take().unwrap_or(fresh);
        stop.timer = stop.timer.or_else(|| Some(self.start_grace(step)));
        stop.callers.push((caller, afterwards));
        self.stop = Some(stop);
    }

    /// The run died with the last server, and the children settle their own stored stops.
    pub(super) fn resume_stop(&mut self, step: &mut Step) {
        self.stop = Some(ParentStop { awaits_run: false, timer: Some(self.start_grace(step)), callers: Vec::new() });
    }

    pub(super) fn stop_overdue(&mut self, timer: TimerId, step: &mut Step) {
        let overdue = self.stop_timeout();
        let Some(stop) = self.stop.as_mut().filter(|stop| stop.timer == Some(timer)) else { return };
        stop.timer = None;
        // The parent's own run is waited for however long it takes, or a new one could start beside it.
        if stop.awaits_run {
            for (caller, _) in stop.callers.drain(..) {
                step.respond(caller, Err(overdue.clone()));
            }
        }
    }

    /// Ends the stop if it has nothing left to wait for. False while it has.
    pub(super) fn settle_stop(&mut self, step: &mut Step) -> bool {
        let settled = |stop: &ParentStop| !stop.awaits_run && (stop.timer.is_none() || !self.has_busy_child());
        let is_settled = self.stop.as_ref().is_none_or(settled);
        let Some(stop) = self.stop.take_if(|_| is_settled) else { return is_settled };
        step.controls.extend(stop.timer.map(Control::CancelTimer));
        if let Some(StopRequest { inbox, .. }) = self.conversation.stored_stop() {
            // What the user had said before the stop is kept, after all that the run left, and starts nothing.
            self.conversation.close_round(step);
            self.conversation.place_oldest(inbox, step);
            self.end_run(&RunEnd::Cancelled(EndReason::Cancelled), step);
        }

        for (caller, afterwards) in stop.callers {
            let result = match afterwards {
                AfterStop::Keep => Ok(()),
                AfterStop::Delete => self.delete(step),
            };
            step.respond(caller, result.map(|()| self.view()));
        }
        true
    }

    fn delete(&mut self, step: &mut Step) -> Result<(), Error> {
        // A child that is still stopping would write its rows again.
        if self.has_busy_child() {
            return Err(self.stop_timeout());
        }
        self.conversation.clear_inbox();
        self.deleted = true;
        step.writes.push(Write::DeleteTree(self.conversation.row.id));
        self.effects.push(ParentEffect::RunJob(ParentJob::RemoveContents));
        step.effects.push(Effect::Announce(Event::SessionDeleted {}.into()));
        Ok(())
    }

    fn stop_children(&mut self, by: Initiator, step: &mut Step) {
        while let Some((request, _)) = self.spawning.pop_first() {
            self.resolve(request, Err(stopping()), step);
        }
        let mut withdrawn = Vec::new();
        for (id, slot) in &mut self.children {
            if let Some(waiting) = &mut slot.loading {
                withdrawn.extend(waiting.extract_if(.., |input| matches!(input, ChildInput::Followup(_))));
                slot.followups = 0;
            } else if slot.is_busy() {
                let stop = StopRequest { reason: EndReason::ParentStopped, inbox: 0, by: Some(by), rewind: false };
                self.effects
                    .push(ParentEffect::SendToChild(*id, ChildInput::Cancel(Cancel { first_task: None, stop })));
            }
        }
        for input in withdrawn {
            if let ChildInput::Followup(followup) = input {
                self.resolve(followup.request, Err(stopping()), step);
            }
        }
    }

    fn start_grace(&mut self, step: &mut Step) -> TimerId {
        let timer = self.last_request.advance().timer();
        step.controls.push(Control::StartTimer(timer, seconds(self.conversation.tree.limits.grace_secs)));
        timer
    }

    pub(super) fn stop_timeout(&self) -> Error {
        let grace = self.conversation.tree.limits.grace_secs;
        Refusal::StopTimeout.because(format!(
            "A tool has not ended within {grace} s (grace_secs). The stop stands, and takes effect once it has."
        ))
    }
}

pub(super) fn stopping() -> Error {
    Refusal::Cancelled.because("The parent is being stopped, so nothing new starts.")
}
