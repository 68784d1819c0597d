//! Clients that never give up: a request that a kill cuts short goes to the next server, under the same key.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::clock::Clock;
use super::model::steer;
use crate::rig::{Api, within};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Talks to a parent's model, and now and then stops it.
    User,
    /// Is the parent. It never waits for the clock, and so keeps it going.
    Program,
}

pub struct Client {
    pub role: Role,
    pub session: i64,
    /// The content and id of each message that was acknowledged.
    pub messages: Vec<(Value, Value)>,
    /// What each of a program's tool calls returned.
    pub results: Vec<Value>,
    random: StdRng,
    answered: usize,
    /// The route below the session, and the body.
    open: Option<(String, Value)>,
}

impl Client {
    pub fn new(role: Role, session: i64, seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        Self { role, session, messages: Vec::new(), results: Vec::new(), random, answered: 0, open: None }
    }

    /// Never returns. Dropping it loses nothing.
    pub async fn work(&mut self, api: &Api, clock: &Clock) {
        loop {
            self.open = self.open.take().or_else(|| Some(self.choose()));
            if self.send(api).await.is_err() {
                std::future::pending::<()>().await;
            }
            clock.tick();
            if self.role == Role::User {
                clock.after(self.random.random_range(0..60)).await;
            }
        }
    }

    /// Returns once the tree has nothing left to do or to deliver.
    pub async fn finish(&mut self, api: &Api) {
        self.send(api).await.unwrap();
        self.open = Some(match self.role {
            Role::User => self.message(),
            Role::Program => ("tools/wait_subagents".into(), json!({})),
        });
        within("the last reply", self.send(api)).await.unwrap();
        if self.role == Role::User {
            api.phase(self.session, "COMPLETED").await;
        }
    }

    fn choose(&mut self) -> (String, Value) {
        match self.role {
            Role::User if self.random.random_ratio(1, 8) => ("cancel".into(), json!({})),
            Role::User => self.message(),
            Role::Program => {
                let (tool, arguments) = steer(&self.key(), &self.results, &mut self.random);
                (format!("tools/{tool}"), arguments)
            }
        }
    }

    fn message(&self) -> (String, Value) {
        ("messages".into(), json!({"content": format!("[[chaos]] {}", self.key())}))
    }

    fn key(&self) -> String {
        format!("request-{}-{}", self.session, self.answered)
    }

    /// Sends the open request, if there is one. An error means that the server is gone.
    async fn send(&mut self, api: &Api) -> reqwest::Result<()> {
        let Some((route, body)) = &self.open else { return Ok(()) };
        let request = api.build("POST", &format!("/sessions/{}/{route}", self.session));
        let mut reply: Value = request.header("Idempotency-Key", self.key()).json(body).send().await?.json().await?;
        let is_refused = reply["reason"] == "limit_reached" || reply["reason"] == "correction_in_progress";
        assert!(reply["code"] == 0 || is_refused, "{route} {body}: {reply}");
        match route.as_str() {
            "messages" => self.messages.push((body["content"].clone(), reply["data"]["messageId"].take())),
            _ => self.results.push(reply["data"].take()),
        }
        (self.open, self.answered) = (None, self.answered + 1);
        Ok(())
    }
}
