//! What a task sees of the inputs and of earlier steps.

use drover_protocol::config::workflow::RunState;
use drover_protocol::config::workflow::template::{self, Reference};
use drover_protocol::format::json::variant_name;

use super::{Run, TaskIndex};

impl Run {
    pub(super) fn label(&self, at: TaskIndex) -> String {
        let name = &self.step(at).name;
        self.task(at).item.as_ref().map_or_else(|| name.clone(), |item| format!("{name}[{item}]"))
    }

    fn tasks_of(&self, step: &str) -> Vec<TaskIndex> {
        let step = self.plan.workflow.position(step);
        step.into_iter().flat_map(|step| (0..self.tasks[step].len()).map(move |item| (step, item))).collect()
    }

    /// The tasks of an earlier step that this one depends on: that of its own item if there is one, else all.
    pub(super) fn tasks_depended_on(&self, at: TaskIndex, step: &str) -> Vec<TaskIndex> {
        let all = self.tasks_of(step);
        let item = &self.task(at).item;
        let mut same: Vec<TaskIndex> =
            all.iter().copied().filter(|&it| item.is_some() && self.task(it).item == *item).collect();
        // An item may come twice. Under another list, those that succeeded are paired first.
        if same.first().is_some_and(|&other| self.step(other).for_each != self.step(at).for_each) {
            same.sort_by_key(|&other| self.task(other).state != RunState::Succeeded);
        }
        let nth = self.tasks[at.0][..at.1].iter().filter(|earlier| earlier.item == *item).count();
        same.get(nth).or(same.first()).map_or(all, |&other| vec![other])
    }

    pub(super) fn fill(&self, at: TaskIndex, text: &str) -> String {
        template::fill(text, |reference| match reference {
            Reference::Input(name) => self.plan.inputs.get(name).cloned().unwrap_or_default(),
            Reference::Item => self.task(at).item.clone().unwrap_or_default(),
            Reference::Failure => self.task(at).error.as_ref().map(ToString::to_string).unwrap_or_default(),
            Reference::Step { name, field } => {
                let is_of_all = matches!(field, "passed" | "failed");
                let others = if is_of_all { self.tasks_of(name) } else { self.tasks_depended_on(at, name) };
                others.into_iter().filter_map(|other| self.field(other, field)).collect::<Vec<_>>().join("\n")
            }
            Reference::Unknown(_) => String::new(),
        })
    }

    fn field(&self, at: TaskIndex, field: &str) -> Option<String> {
        let task = self.task(at);
        match field {
            "output" => Some(task.product.output.clone()),
            "stderr" => Some(task.product.stderr.clone()),
            "diff" => Some(task.product.diff.clone()),
            "exit_code" => task.product.exit_code.map(|code| code.to_string()),
            "state" => Some(variant_name(&task.state)),
            "session" => Some(self.session_name(at)),
            "machine" => task.machine.clone(),
            "dir" => task.dir.clone(),
            "passed" => task.item.clone().filter(|_| task.state == RunState::Succeeded),
            "failed" => task.item.clone().filter(|_| task.state == RunState::Failed),
            _ => None,
        }
    }
}
