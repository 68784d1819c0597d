//! What the session actors and the executor do, with every queue laid open so that any order can be chosen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::Poll;

use actix::Addr;
use chrono::Utc;
use entity::agent::Definition;
use parking_lot::Mutex;
use protocol::Error;
use protocol::wire::Event;
use protocol::wire::grown::AnyEvent;
use serde_json::Value;
use store::Write;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::disk::Disk;
use super::promises::{Broken, Promises};
use super::run::{ModelRequest, RunAction, SimulatedRun, Surroundings};
use super::task::Task;
use crate::agents::AgentTypes;
use crate::journal::{self, CommitSignal, Effect, Entries, Journal, TransactionGuard};
use crate::run::{Run, RunId, RunReport};
use crate::services::Services;
use crate::session::actor::tell_run;
use crate::session::child::{Child, ChildInput};
use crate::session::parent::{Parent, ParentEffect, ParentInput, ParentJob};
use crate::session::step::{Control, SessionInput, Step, TimerId};
use crate::tree::{Tree, TreeServices};

type Mailbox<T> = VecDeque<(T, Option<TransactionGuard>)>;

/// The parent's actor, or a child's by its index.
pub type Owner = Option<usize>;

pub struct World {
    pub disk: Disk,
    pub promises: Promises,
    pub memory: Memory,
    /// The clients' calls that have no answer yet.
    pub requests: Vec<oneshot::Receiver<Result<Value, Error>>>,
    /// Makes each command different, so that a repeated one shows.
    pub commands: usize,
    pub crashes: usize,
    /// All that watchers were sent.
    pub events: Vec<Event>,
    pub tree_services: TreeServices,
}

/// All that a crash loses.
pub struct Memory {
    services: Arc<Services>,
    pub parent: Parent,
    pub to_parent: Mailbox<ParentInput>,
    /// By order of adoption, since a retired actor can still be emptying its mailbox when its successor starts.
    pub children: Vec<ChildActor>,
    /// Those whose actors are alive.
    pub runs: Vec<SimulatedRun>,
    current_runs: BTreeMap<Owner, (RunId, Addr<Run<Surroundings>>)>,
    pub ended_run: Option<(Owner, RunId)>,
    pub timers: BTreeSet<(Owner, TimerId)>,
    pub jobs: Arc<Mutex<Vec<ParentJob>>>,
    journal: Journal,
    gathering: Task<Transaction>,
    committing: Option<Transaction>,
}

pub struct ChildActor {
    logic: Box<Child>,
    pub mailbox: Mailbox<ChildInput>,
}

struct Transaction {
    writes: Vec<Write>,
    effects: Vec<Effect>,
    signal: Option<CommitSignal>,
    rest: Entries,
}

impl Transaction {
    fn gather(mut rest: Entries) -> Task<Self> {
        Task::new(async move {
            let (writes, mut effects) = rest.next_transaction().await.unwrap();
            Self { writes, signal: journal::prepare(&mut effects), effects, rest }
        })
    }
}

impl World {
    pub fn new(services: &Arc<Services>) -> Self {
        let tree_services =
            TreeServices { sandboxed: true, ids: Arc::default(), ..services.tree_services(AgentTypes::built_in()) };
        let disk = Disk::with_parent(Definition { is_provisional: true, ..tree_services.agent_types.main_agent() });
        let memory = Memory::load(&disk, services.clone(), &tree_services);
        Self {
            disk,
            promises: Promises::default(),
            memory,
            requests: Vec::new(),
            commands: 0,
            crashes: 0,
            events: Vec::new(),
            tree_services,
        }
    }

    pub fn crash(&mut self) {
        self.crashes += 1;
        // As recovery does, before the tree is loaded.
        for intent in self.disk.rewinds.clone().into_values().filter(|intent| !intent.is_finished) {
            for write in self.disk.rewind(intent).writes() {
                self.disk.apply(write);
            }
        }
        self.promises.forget_unstored_changes(None);
        self.memory = Memory::load(&self.disk, self.memory.services.clone(), &self.tree_services);
        self.promises.reconnect(&self.disk);
    }

    /// Puts the commit that is under way on the disk.
    pub fn store(&mut self) -> Result<(), Broken> {
        let writes = self.memory.committing.as_mut().map(|it| std::mem::take(&mut it.writes)).unwrap_or_default();
        self.promises.check_transaction(&writes)?;
        for write in writes {
            self.promises.check_write(&write, &self.disk)?;
            self.disk.apply(write);
        }
        Ok(())
    }

    /// Begins a commit, or ends the one that is under way.
    pub fn step_journal(&mut self) -> Result<(), Broken> {
        self.store()?;
        let Some(Transaction { effects, signal, rest, .. }) = self.memory.committing.take() else {
            if let Poll::Ready(transaction) = self.memory.gathering.poll() {
                self.memory.committing = Some(transaction);
            }
            return Ok(());
        };
        self.memory.gathering = Transaction::gather(rest);
        signal.into_iter().for_each(CommitSignal::fire);
        for effect in effects {
            match effect {
                Effect::Emit { session, run, event } => {
                    if let AnyEvent::Released(event) = *event {
                        self.promises.check_event(session, run, &event, &self.disk)?;
                        self.events.push(event);
                    }
                }
                Effect::Then(action) => action(),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn check_replies(&mut self) -> Result<(), Broken> {
        let mut replies = Vec::new();
        self.requests.retain_mut(|request| match request.try_recv() {
            Ok(reply) => {
                replies.extend(reply);
                false
            }
            Err(error) => error == TryRecvError::Empty,
        });
        replies.iter().try_for_each(|reply| Promises::check_reply(reply, &self.disk))
    }

    pub fn step_run(&mut self, index: usize) -> Result<(), Broken> {
        let has_ended = self.memory.runs[index].actor.poll().is_ready();
        for action in self.memory.runs[index].take_actions() {
            self.observe(index, action)?;
        }
        if has_ended {
            self.memory.runs.remove(index);
        }
        Ok(())
    }

    pub fn panic(&mut self, index: usize) -> Result<(), Broken> {
        self.memory.runs[index].panic();
        self.promises.forget_unstored_changes(Some(self.memory.runs[index].session));
        self.step_run(index)
    }

    fn observe(&mut self, index: usize, action: RunAction) -> Result<(), Broken> {
        if let RunAction::Request(..) | RunAction::Tool(..) = action {
            Promises::check_alone(&self.memory.runs, index)?;
        }
        let run = &mut self.memory.runs[index];
        let SimulatedRun { owner, id, session, .. } = *run;
        match action {
            RunAction::Report(report) => {
                run.is_backing_off |= matches!(report, RunReport::Retry(_));
                self.memory.send_own_input(owner, SessionInput::Run(id, report), None);
            }
            RunAction::Stopped(guard) => {
                Promises::check_stopped(run)?;
                self.memory.send_own_input(owner, SessionInput::Stopped(id), guard);
            }
            RunAction::Request(request, chunks) => {
                Promises::check_request(&request, run)?;
                if owner.is_some() {
                    self.promises.note_hints_read(&request);
                }
                run.request = Some(ModelRequest { task: self.disk.task_of(session), chunks });
            }
            RunAction::Tool(job, tool) => {
                self.promises.check_job(&job)?;
                run.tools.extend((!tool.events.is_closed()).then_some(tool));
            }
            RunAction::Commit(sender) => run.commit = Some(sender),
        }
        Ok(())
    }

    pub fn step_parent(&mut self) {
        let memory = &mut self.memory;
        let Some((input, _guard)) = memory.to_parent.pop_front() else { return };
        let mut step = Step::new(Utc::now());
        for effect in memory.parent.handle(input, &mut step) {
            match effect {
                ParentEffect::StartChild(logic) => memory.children.push(ChildActor { logic, mailbox: Mailbox::new() }),
                ParentEffect::SendToChild(id, input) => {
                    let child = memory.children.iter_mut().rfind(|child| child.logic.id() == id).unwrap();
                    child.mailbox.push_back((input, Some(memory.journal.keep_open())));
                }
                ParentEffect::StopChild(_) => {}
                ParentEffect::RunJob(job) => {
                    let jobs = memory.jobs.clone();
                    step.effects.push(Effect::Then(Box::new(move || jobs.lock().push(job))));
                }
            }
        }
        memory.carry_out(None, step);
    }

    pub fn step_child(&mut self, index: usize) {
        let memory = &mut self.memory;
        let child = &mut memory.children[index];
        let Some((input, _guard)) = child.mailbox.pop_front() else { return };
        let mut step = Step::new(Utc::now());
        for report in child.logic.handle(input, &mut step) {
            let input = ParentInput::ChildReport(child.logic.id(), Box::new(report));
            memory.to_parent.push_back((input, Some(memory.journal.keep_open())));
        }
        memory.carry_out(Some(index), step);
    }
}

impl Memory {
    fn load(disk: &Disk, services: Arc<Services>, tree_services: &TreeServices) -> Self {
        let (stored, (journal, entries)) = (disk.tree(), Journal::new());
        Self {
            services,
            parent: Parent::load(&Tree::new(&stored, tree_services.clone()), stored),
            to_parent: [(ParentInput::Own(SessionInput::Resume), None)].into(),
            children: Vec::new(),
            runs: Vec::new(),
            current_runs: BTreeMap::new(),
            ended_run: None,
            timers: BTreeSet::new(),
            jobs: Arc::default(),
            journal,
            gathering: Transaction::gather(entries),
            committing: None,
        }
    }

    pub fn journal_can_move(&self) -> bool {
        self.committing.is_some() || self.gathering.is_woken()
    }

    /// With no actor of a run and no timer left behind.
    pub fn is_at_rest(&self) -> bool {
        self.parent.is_at_rest() && self.runs.is_empty() && self.timers.is_empty()
    }

    pub fn send_own_input(&mut self, owner: Owner, input: SessionInput, guard: Option<TransactionGuard>) {
        match owner {
            None => self.to_parent.push_back((ParentInput::Own(input), guard)),
            Some(child) => self.children[child].mailbox.push_back((ChildInput::Own(input), guard)),
        }
    }

    fn carry_out(&mut self, owner: Owner, step: Step) {
        let Step { writes, mut effects, controls, .. } = step;
        let conversation = owner.map_or(&self.parent.conversation, |child| &self.children[child].logic.conversation);
        if self.current_runs.get(&owner).map(|(id, _)| *id) != conversation.run() {
            self.ended_run = self.current_runs.remove(&owner).map(|(id, _)| (owner, id)).or(self.ended_run);
            if let Some(id) = conversation.run() {
                let (run, address) = SimulatedRun::start(owner, id, conversation, &self.services, &self.journal);
                self.runs.push(run);
                self.current_runs.insert(owner, (id, address));
            }
        }
        for control in controls {
            match (control, self.current_runs.get(&owner)) {
                (Control::StartTimer(timer, _), _) => _ = self.timers.insert((owner, timer)),
                (Control::CancelTimer(timer), _) => _ = self.timers.remove(&(owner, timer)),
                (control, Some((id, run))) => effects.extend(tell_run(control, *id, run, &self.journal)),
                (_, None) => {}
            }
        }
        self.journal.record(writes, effects);
    }
}
