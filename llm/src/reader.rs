//! Reads the bytes of a successful response into chunks, in any format.

use bytes::Bytes;
use entity::Usage;
use entity::message::Replay;

use crate::events::Events;
use crate::format::{Flow, Format};
use crate::learned::Learned;
use crate::reply::ReplyBuilder;
use crate::{Chunk, Failure, Model, Request, failure, replay};

/// One reply being read. It does no I/O.
pub(crate) struct Reader<F> {
    format: F,
    events: Events,
    reply: ReplyBuilder,
    provider_id: String,
    reported_usage: Usage,
    /// Taken once the reply has shown that its model streams `reasoning_content`.
    learned: Option<Learned>,
}

impl<F: Format> Reader<F> {
    pub fn new(model: &Model, request: &Request) -> Self {
        Self {
            format: F::new(request),
            events: Events::new(),
            reply: ReplyBuilder::default(),
            provider_id: replay::provider_id(model),
            reported_usage: Usage::default(),
            learned: Some(model.learned.clone()),
        }
    }

    pub fn next_chunk(&mut self) -> Option<Chunk> {
        match self.reply.ready.pop_front() {
            Some(done @ Chunk::Done { .. }) => {
                self.reported_usage = self.reply.usage;
                Some(done)
            }
            None if self.reported_usage != self.reply.usage => {
                self.reported_usage = self.reply.usage;
                Some(Chunk::Usage(self.reply.usage))
            }
            chunk => chunk,
        }
    }

    /// Whether the model has said why it stopped. Token counts may still follow.
    pub fn has_stop_reason(&self) -> bool {
        self.reply.stop_reason.is_some()
    }

    /// Reads more bytes, which gives at least one chunk. True once the reply is whole.
    pub fn push(&mut self, bytes: Bytes) -> Result<bool, Failure> {
        let length = bytes.len();
        let is_last = self.read_events(bytes, false)?;
        // Not left to the reply's end, since the first reply may be interrupted.
        if let Some(learned) = self.learned.take_if(|_| self.reply.has_reasoning_content) {
            learned.update(|facts| _ = facts.limits.wants_reasoning_content.get_or_insert(true));
        }
        if is_last {
            return self.close().map(|()| true);
        }
        if self.reply.ready.is_empty() {
            self.reply.ready.push_back(Chunk::Alive(length));
        }
        Ok(false)
    }

    /// No more bytes will come.
    pub fn end(&mut self) -> Result<(), Failure> {
        // The last event often lacks its blank line.
        self.read_events(Bytes::from_static(b"\n\n"), true)?;
        self.close()
    }

    fn read_events(&mut self, bytes: Bytes, at_end: bool) -> Result<bool, Failure> {
        self.events.push(bytes);
        while let Some(event) = self.events.next()? {
            let data = event.data.as_deref().unwrap_or_default();
            if event.event.as_deref() == Some("error") {
                return Err(Failure::reported(data));
            }
            if self.read_data(data, at_end)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads each JSON value in `data`: there are several where a server leaves out blank lines. True after the last.
    fn read_data(&mut self, mut data: &str, at_end: bool) -> Result<bool, Failure> {
        loop {
            data = data.trim_start();
            match data.as_bytes().first() {
                Some(b'{') => {}
                Some(b'[') if data.starts_with("[DONE]") => return Ok(true),
                Some(b'[') => return Err(Failure::reported(data)),
                // A keep-alive in some server's own words.
                _ => return Ok(false),
            }
            let mut values = serde_json::Deserializer::from_str(data).into_iter();
            let event = match values.next() {
                Some(Ok(event)) => event,
                // Skipping it could lose words from the middle of an answer.
                Some(Err(error)) if !(at_end && error.is_eof()) => {
                    return Err(if failure::is_report(data) {
                        Failure::reported(data)
                    } else {
                        Failure::retryable(format!("The model's stream is unreadable: {error}"))
                    });
                }
                _ => return Ok(false),
            };
            let (json, rest) = data.split_at(values.byte_offset());
            match self.format.read(event, &mut self.reply)? {
                Flow::More => data = rest,
                Flow::Last => return Ok(true),
                Flow::Error => return Err(Failure::reported(json)),
            }
        }
    }

    fn close(&mut self) -> Result<(), Failure> {
        let stray = self.events.stray();
        // llama.cpp has sent errors in a field of this name.
        if let Some(error) = stray.lines().find_map(|line| line.strip_prefix("error:")) {
            return Err(Failure::reported(error));
        }
        self.read_data(&stray, true)?;
        if !self.has_stop_reason() && self.reply.is_empty() && !stray.is_empty() {
            return Err(Failure::reported(&stray));
        }
        let replay = if self.has_stop_reason() { self.format.finish(&mut self.reply)? } else { None };
        self.reply.close(replay.map(|data| Replay { provider: self.provider_id.clone(), data }))
    }
}
