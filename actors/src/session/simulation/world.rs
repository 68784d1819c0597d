//! What the actors, the journal and the runs do, with every queue laid open so that any order can be chosen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use chrono::Utc;
use entity::agent::Definition;
use entity::{SessionId, TaskId};
use llm::{Model, Models};
use protocol::Error;
use protocol::wire::grown::AnyEvent;
use serde_json::{Value, json};
use store::Write;
use tokio::sync::oneshot;

use super::disk::{Disk, ROOT};
use super::promises::{Broken, Promises};
use crate::agents::AgentTypes;
use crate::journal::Effect;
use crate::run::{RunId, RunOrder, RunReport};
use crate::session::child::{Child, ChildInput};
use crate::session::parent::{self, Parent, ParentEffect, ParentJob};
use crate::session::step::{Control, SessionInput, Step, TimerId};
use crate::tests::rig::limits;
use crate::tree::{Tree, TreeServices};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// `DELIVERED` is not stored with the text that delivers it.
    ForgottenDelivery,
    /// A run says that it has stopped while a tool still works.
    SkippedAck,
    /// What an old run reports is taken for the new one's.
    LateWrite,
}

/// A message in a mailbox, and whether it holds the transaction open.
type Mailbox<T> = VecDeque<(T, bool)>;

pub struct World {
    pub fault: Option<Fault>,
    pub disk: Disk,
    pub promises: Promises,
    pub memory: Memory,
    pub requests: Vec<oneshot::Receiver<Result<Value, Error>>>,
    /// Makes each command different, so that a repeated one shows.
    pub commands: usize,
    services: TreeServices,
}

/// All that a crash loses.
pub struct Memory {
    parent: Parent,
    pub to_parent: Mailbox<parent::ParentInput>,
    /// By order of adoption, since a retired actor can still be emptying its mailbox when its successor starts.
    pub children: Vec<ChildActor>,
    pub runs: Vec<Run>,
    pub timers: BTreeSet<(Owner, TimerId)>,
    pub jobs: Vec<ParentJob>,
    writes: Vec<Write>,
    effects: Vec<Effect>,
    orders: Vec<(usize, Option<RunOrder>)>,
    unsent_jobs: Vec<ParentJob>,
    current_runs: BTreeMap<Owner, usize>,
}

pub struct ChildActor {
    logic: Box<Child>,
    pub mailbox: Mailbox<ChildInput>,
}

/// The parent's actor, or a child's by its index.
pub type Owner = Option<usize>;

pub struct Run {
    pub owner: Owner,
    pub session: SessionId,
    pub id: RunId,
    /// `None` is `Stop`.
    pub orders: Mailbox<Option<RunOrder>>,
    /// While a model call is open, the execution that it was made for.
    pub asking: Option<Option<TaskId>>,
    pub tools: Vec<usize>,
    pub stopping: bool,
}

impl World {
    pub fn new(fault: Option<Fault>) -> Self {
        let services = TreeServices {
            mcp_allow: Default::default(),
            sandboxed: true,
            agent_types: Arc::new(AgentTypes::built_in()),
            models: Models::new(Model::demo(), Vec::new()),
            session_settings: Default::default(),
            limits: Arc::new(limits(json!({"max_subagents": 3}))),
            ids: Arc::default(),
        };
        let disk = Disk::with_parent(Definition { is_provisional: true, ..services.agent_types.main_agent() });
        let memory = Memory::load(&disk, &services);
        Self { fault, disk, promises: Promises::default(), memory, requests: Vec::new(), commands: 0, services }
    }

    pub fn crash(&mut self) {
        // As recovery does, before the tree is loaded.
        for intent in self.disk.rewinds.clone().into_values().filter(|intent| !intent.is_finished) {
            for write in self.disk.rewind(intent).writes() {
                self.disk.apply(write);
            }
        }
        self.promises.forget_unstored_changes();
        self.memory = Memory::load(&self.disk, &self.services);
        self.promises.reconnect(&self.disk);
    }

    pub fn can_commit(&self) -> bool {
        let Memory { to_parent, children, runs, writes, effects, orders, unsent_jobs, .. } = &self.memory;
        let held = to_parent.iter().any(|(_, guard)| *guard)
            || children.iter().flat_map(|child| &child.mailbox).any(|(_, guard)| *guard)
            || runs.iter().flat_map(|run| &run.orders).any(|(_, guard)| *guard);
        !held && writes.len() + effects.len() + orders.len() + unsent_jobs.len() > 0
    }

    pub fn store(&mut self) -> Result<(), Broken> {
        let writes = std::mem::take(&mut self.memory.writes);
        self.promises.check_transaction(&writes)?;
        for write in writes {
            self.promises.check_write(&write, &self.disk)?;
            if !(self.fault == Some(Fault::ForgottenDelivery) && matches!(write, Write::Delivered(_))) {
                self.disk.apply(write);
            }
        }
        Ok(())
    }

    pub fn commit(&mut self) -> Result<(), Broken> {
        self.store()?;
        for effect in std::mem::take(&mut self.memory.effects) {
            match effect {
                Effect::Emit { session, run, event } => {
                    if let AnyEvent::Released(event) = *event {
                        self.promises.check_event(session, run, event, &self.disk)?
                    }
                }
                Effect::Then(action) => action(),
                _ => {}
            }
        }
        for (run, order) in std::mem::take(&mut self.memory.orders) {
            self.memory.runs[run].orders.push_back((order, false));
        }
        self.memory.jobs.append(&mut self.memory.unsent_jobs);
        self.requests
            .iter_mut()
            .filter_map(|request| request.try_recv().ok()?.ok())
            .try_for_each(|reply| Promises::check_reply(&reply, &self.disk))
    }

    /// Lets a run take its next order.
    pub fn take_order(&mut self, index: usize) -> Result<(), Broken> {
        let runs = &mut self.memory.runs;
        let Some((order, guard)) = runs[index].orders.pop_front() else { return Ok(()) };
        let session = runs[index].session;
        match order {
            None => {
                (runs[index].stopping, runs[index].asking) = (true, None);
                if runs[index].tools.is_empty() || self.fault == Some(Fault::SkippedAck) {
                    self.report_stopped(index, guard);
                }
            }
            Some(RunOrder::CommitWorktree(..)) => self.report(index, RunReport::Committed(Default::default()), false),
            _ if runs[index].stopping => {}
            Some(RunOrder::CallModel(request)) => {
                Promises::check_request(&request, runs.iter().filter(|run| run.session == session))?;
                self.promises.note_hints_read(&request);
                runs[index].asking = Some(self.disk.task_of(session));
            }
            Some(RunOrder::CallTool { index: call, job, .. }) => {
                self.promises.check_job(&job)?;
                runs[index].tools.push(call);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn report_stopped(&mut self, run: usize, guard: bool) {
        let Run { owner, id, .. } = self.memory.runs[run];
        self.send_own_input(owner, SessionInput::Stopped(id), guard);
    }

    pub fn report(&mut self, run: usize, report: RunReport, guard: bool) {
        let Run { owner, id, .. } = self.memory.runs[run];
        self.send_own_input(owner, SessionInput::Run(id, report), guard);
    }

    pub fn send_own_input(&mut self, owner: Owner, input: SessionInput, guard: bool) {
        match owner {
            None => self.memory.to_parent.push_back((parent::ParentInput::Own(input), guard)),
            Some(child) => self.memory.children[child].mailbox.push_back((ChildInput::Own(input), guard)),
        }
    }

    pub fn step_parent(&mut self) {
        let memory = &mut self.memory;
        let Some((input, _)) = memory.to_parent.pop_front() else { return };
        let mut step = Step::new(Utc::now());
        for effects in memory.parent.handle(input, &mut step) {
            match effects {
                ParentEffect::StartChild(logic) => memory.children.push(ChildActor { logic, mailbox: Mailbox::new() }),
                ParentEffect::SendToChild(id, input) => {
                    memory
                        .children
                        .iter_mut()
                        .rfind(|child| child.logic.id() == id)
                        .unwrap()
                        .mailbox
                        .push_back((input, true));
                }
                ParentEffect::StopChild(_) => {}
                ParentEffect::RunJob(job) => memory.unsent_jobs.push(job),
            }
        }
        memory.carry_out(None, ROOT, memory.parent.conversation.run(), step);
    }

    pub fn step_child(&mut self, index: usize) {
        let child = &mut self.memory.children[index];
        let Some((mut input, _)) = child.mailbox.pop_front() else { return };
        if let (Some(Fault::LateWrite), ChildInput::Own(SessionInput::Run(run, RunReport::Chunk(_)))) =
            (self.fault, &mut input)
        {
            *run = child.logic.conversation.run().unwrap_or(*run);
        }
        let mut step = Step::new(Utc::now());
        let (reports, id, run) =
            (child.logic.handle(input, &mut step), child.logic.id(), child.logic.conversation.run());
        self.memory
            .to_parent
            .extend(reports.into_iter().map(|reports| (parent::ParentInput::ChildReport(id, Box::new(reports)), true)));
        self.memory.carry_out(Some(index), id, run, step);
    }
}

impl Memory {
    fn load(disk: &Disk, services: &TreeServices) -> Self {
        let stored = disk.tree();
        Self {
            parent: Parent::load(&Tree::new(&stored, services.clone()), stored),
            to_parent: [(parent::ParentInput::Own(SessionInput::Resume), false)].into(),
            children: Vec::new(),
            runs: Vec::new(),
            timers: BTreeSet::new(),
            jobs: Vec::new(),
            writes: Vec::new(),
            effects: Vec::new(),
            orders: Vec::new(),
            unsent_jobs: Vec::new(),
            current_runs: BTreeMap::new(),
        }
    }

    fn carry_out(&mut self, owner: Owner, session: SessionId, run: Option<RunId>, step: Step) {
        if self.current_runs.get(&owner).map(|index| self.runs[*index].id) != run {
            self.current_runs.remove(&owner);
            if let Some(id) = run {
                self.current_runs.insert(owner, self.runs.len());
                self.runs.push(Run {
                    owner,
                    session,
                    id,
                    orders: Mailbox::new(),
                    asking: None,
                    tools: Vec::new(),
                    stopping: false,
                });
            }
        }
        for control in step.controls {
            match (control, self.current_runs.get(&owner).copied()) {
                (Control::Order(id, order), Some(index)) if self.runs[index].id == id => {
                    self.orders.push((index, Some(order)))
                }
                (Control::StopAfterCommit, Some(index)) => self.orders.push((index, None)),
                (Control::StopAtOnce, Some(index)) => self.runs[index].orders.push_back((None, true)),
                (Control::StartTimer(timer, _), _) => _ = self.timers.insert((owner, timer)),
                (Control::CancelTimer(timer), _) => _ = self.timers.remove(&(owner, timer)),
                (Control::Order(..) | Control::StopAfterCommit | Control::StopAtOnce, _) => {}
            }
        }
        self.writes.extend(step.writes);
        self.effects.extend(step.effects);
    }
}
