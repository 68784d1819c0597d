//! Two children and a user make random changes. Then tasks are undone and redone in random order, beside a model.
//!
//! A text file has a line for each of a few fields, with lines between them that never change. So the model needs no
//! diff to know what merges: a file's fields and its mode are separate values, and all else is one.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const SEEDS: u64 = 60;
const PATHS: [&str; 6] = ["a", "b", "ü ñ", "d/a", "d/e/a", "f/a"];
const FIELDS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
enum Modelled {
    Text([u32; FIELDS], u32),
    Binary(u32, u32),
    Link(u32),
}

type Model = BTreeMap<&'static str, Modelled>;
type Change = (Option<Modelled>, Option<Modelled>);

#[derive(Default)]
struct Task {
    recorded: Vec<RecordedChange>,
    changes: BTreeMap<&'static str, Vec<Change>>,
    /// While it is undone: each file before and after the undo.
    undone: Option<BTreeMap<&'static str, Change>>,
}

struct World {
    project: Project,
    model: Model,
    random: StdRng,
    /// No value is written twice.
    clock: u32,
}

impl Modelled {
    fn node(&self) -> Node {
        match self {
            Self::Text(fields, mode) => {
                let lines =
                    fields.iter().enumerate().map(|(index, value)| format!("{index}={value}\n{index}.\n{index}:\n"));
                Node::File(lines.collect::<String>().into(), *mode)
            }
            Self::Binary(value, mode) => Node::File(format!("\0{value}").into(), *mode),
            Self::Link(value) => Node::Link(format!("../outside/{value}")),
        }
    }
}

/// The model's own three-way merge. Absent on a conflict.
fn carry(from: &Option<Modelled>, to: &Option<Modelled>, current: &Option<Modelled>) -> Option<Option<Modelled>> {
    fn pick<T: PartialEq + Clone>(from: &T, to: &T, current: &T) -> Option<T> {
        if current == from { Some(to.clone()) } else { (current == to || from == to).then(|| current.clone()) }
    }
    let split = |file: &Option<Modelled>| match file {
        Some(Modelled::Text(fields, mode)) => Some((Modelled::Text(*fields, 0), *mode)),
        Some(Modelled::Binary(value, mode)) => Some((Modelled::Binary(*value, 0), *mode)),
        _ => None,
    };
    let (Some(from), Some(to), Some(current)) = (split(from), split(to), split(current)) else {
        return pick(from, to, current);
    };
    // With two modes, they cannot conflict.
    let mode = pick(&from.1, &to.1, &current.1)?;
    match (pick(&from.0, &to.0, &current.0), from.0, to.0, current.0) {
        (Some(Modelled::Text(fields, _)), ..) => Some(Some(Modelled::Text(fields, mode))),
        (Some(Modelled::Binary(value, _)), ..) => Some(Some(Modelled::Binary(value, mode))),
        (_, Modelled::Text(from, _), Modelled::Text(to, _), Modelled::Text(mut fields, _)) => {
            for index in 0..FIELDS {
                fields[index] = pick(&from[index], &to[index], &fields[index])?;
            }
            Some(Some(Modelled::Text(fields, mode)))
        }
        _ => None,
    }
}

impl World {
    fn set(&mut self, path: &'static str, value: Option<Modelled>) {
        let file = self.project.root.join(path);
        let _ = fs::remove_file(&file);
        match value.as_ref().map(Modelled::node) {
            // As `rmdir -p` does.
            None => {
                _ = Path::new(path)
                    .ancestors()
                    .skip(1)
                    .take_while(|it| *it != Path::new(""))
                    .try_for_each(|it| fs::remove_dir(self.project.root.join(it)))
            }
            Some(node) => {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                match node {
                    Node::File(content, mode) => {
                        fs::write(&file, content).unwrap();
                        fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
                    }
                    Node::Link(target) => std::os::unix::fs::symlink(target, &file).unwrap(),
                    Node::Folder => unreachable!(),
                }
            }
        }
        self.expect(path, value);
    }

    fn expect(&mut self, path: &'static str, value: Option<Modelled>) {
        match value {
            Some(value) => self.model.insert(path, value),
            None => self.model.remove(path),
        };
    }

    /// Mostly edits, so that there is much to merge.
    fn change(&mut self, path: &'static str, may_rename: bool) {
        self.clock += 1;
        let value = match (self.random.random_range(0..14), self.model.get(path).cloned()) {
            (0, Some(_)) => None,
            (1, _) => Some(Modelled::Link(self.clock)),
            (2, _) => Some(Modelled::Binary(self.clock, 0o644)),
            (3, Some(moved)) if may_rename => {
                let destination = *PATHS.choose(&mut self.random).unwrap();
                self.set(path, None);
                return self.set(destination, Some(moved));
            }
            (4 | 5, Some(Modelled::Text(fields, mode))) => Some(Modelled::Text(fields, mode ^ 0o111)),
            (4 | 5, Some(Modelled::Binary(value, mode))) => Some(Modelled::Binary(value, mode ^ 0o111)),
            (_, Some(Modelled::Text(mut fields, mode))) => {
                fields[self.random.random_range(0..FIELDS)] = self.clock;
                Some(Modelled::Text(fields, mode))
            }
            _ => Some(Modelled::Text([self.clock; FIELDS], 0o644)),
        };
        self.set(path, value);
    }

    fn user_changes(&mut self) {
        let path = *PATHS.choose(&mut self.random).unwrap();
        self.change(path, true);
    }

    /// A file tool or a command.
    fn call(&mut self, task: &mut Task) {
        let (before, recorder) = (self.model.clone(), self.project.recorder(&self.project.next_name()));
        if self.random.random() {
            let path = *PATHS.choose(&mut self.random).unwrap();
            let _lock = recorder.lock(Path::new(path));
            self.change(path, false);
        } else {
            recorder.use_snapshots();
            for _ in 0..self.random.random_range(1..4) {
                self.user_changes();
            }
        }
        let output = finish(&recorder);
        let mut changed: Vec<_> = PATHS.into_iter().filter(|path| before.get(path) != self.model.get(path)).collect();
        changed.sort_unstable();
        assert_eq!(listed(&output), changed);
        task.recorded.extend(output.record.recorded);
        for path in changed {
            let (series, after) = (task.changes.entry(path).or_default(), self.model.get(path).cloned());
            let before = before.get(path).cloned();
            let before = series.pop_if(|earlier| earlier.1 == before).map_or(before, |earlier| earlier.0);
            series.extend((before != after).then_some((before, after)));
        }
    }

    fn undo(&mut self, task: &mut Task) {
        let (mut undone, mut conflicts) = (BTreeMap::new(), Vec::new());
        for (path, series) in task.changes.iter().filter(|(_, series)| !series.is_empty()) {
            let (current, mut series) = (self.model.get(path).cloned(), series.clone());
            let mut result = Some(current.clone());
            while let Some(now) = result.as_ref().filter(|_| !series.is_empty()) {
                let next = series.iter().rposition(|(_, after)| after == now).unwrap_or(series.len() - 1);
                let (before, after) = series.remove(next);
                result = carry(&after, &before, now);
            }
            match result {
                Some(result) => {
                    self.expect(path, result.clone());
                    undone.insert(*path, (current, result));
                }
                None => conflicts.push((*path, NotRewoundReason::ChangedSince)),
            }
        }
        let reply = self.project.undo(&task.recorded);
        assert_eq!((left(&reply), &reply.rewound), (conflicts, &undone.keys().map(|it| it.to_string()).collect()));
        // What an earlier redo could not put back can still be.
        let mut all = task.undone.take().unwrap_or_default();
        all.extend(undone.into_iter().filter(|(_, (before, after))| before != after));
        task.undone = Some(all);
    }

    /// Whether all is back.
    fn redo(&mut self, task: &mut Task) -> bool {
        let mut undone = task.undone.take().unwrap();
        undone.retain(|path, (before, after)| {
            let result = carry(after, before, &self.model.get(path).cloned());
            result.map(|result| self.expect(path, result)).is_none()
        });
        let conflicts: Vec<_> = undone.keys().map(|path| (*path, NotRewoundReason::ChangedSince)).collect();
        assert_eq!(left(&self.project.redo(&task.recorded)), conflicts);
        task.undone = Some(undone);
        conflicts.is_empty()
    }

    fn check(&self) {
        let mut files = self.project.files();
        files.retain(|_, node| *node != Node::Folder);
        assert_eq!(files, self.model.iter().map(|(path, file)| (path.to_string(), file.node())).collect());
        assert!(files_in(&self.project.around.join("outside")).is_empty());
    }
}

fn world(seed: u64) -> World {
    eprintln!("seed {seed}");
    let mut world =
        World { project: Project::new(""), model: Model::new(), random: StdRng::seed_from_u64(seed), clock: 0 };
    for _ in 0..10 {
        world.user_changes();
    }
    world
}

/// Each child has two tasks, one after the other. The calls of the two children alternate at random.
fn work(world: &mut World) -> [Task; 4] {
    let mut tasks: [Task; 4] = Default::default();
    for step in 0..14 {
        match world.random.random_range(0..3) {
            2 => world.user_changes(),
            child => world.call(&mut tasks[child + 2 * (step / 7)]),
        }
    }
    tasks
}

#[test]
fn tasks_that_are_undone_and_redone_in_any_order_leave_the_files_as_the_model_has_them() {
    for seed in 0..SEEDS {
        let mut world = world(seed);
        let (mut tasks, mut is_undone) = (work(&mut world), [false; 4]);
        for _ in 0..14 {
            match world.random.random_range(0..5) {
                4 => world.user_changes(),
                index if is_undone[index] => {
                    world.redo(&mut tasks[index]);
                    is_undone[index] = false;
                }
                index => {
                    world.undo(&mut tasks[index]);
                    is_undone[index] = true;
                }
            }
            world.check();
        }
    }
}

#[test]
fn undos_that_are_redone_from_the_last_give_back_every_byte_and_folder() {
    for seed in 0..SEEDS / 2 {
        let mut world = world(seed);
        let mut tasks = work(&mut world);
        tasks.rotate_left(seed as usize % 4);
        let before = world.project.files();
        for task in &mut tasks {
            world.undo(task);
        }
        assert!(tasks.iter_mut().rev().all(|task| world.redo(task)));
        // A folder that was made only to hold a file that came back is not removed again.
        let mut files = world.project.files();
        files.retain(|path, node| *node != Node::Folder || before.contains_key(path));
        assert_eq!(files, before);
    }
}

#[test]
fn undoing_a_whole_turn_gives_back_the_folder_as_it_was() {
    for seed in 0..SEEDS / 2 {
        let mut world = world(seed);
        let (before, mut turn) = (world.model.clone(), Task::default());
        for _ in 0..10 {
            world.call(&mut turn);
        }
        assert_eq!(left(&world.project.undo(&turn.recorded)), []);
        world.model = before;
        world.check();
    }
}
