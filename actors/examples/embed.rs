//! Embeds the runtime, and prints what a parent says about the current folder while its subagents read it.
//!
//! `cargo run -p actors --example embed` needs no key, since its model is the scripted demo.

use actors::wire::{Event, NewMessage, NewSession, Peer, ServerFrame};
use actors::{Config, Model, Models, Runtime};
use futures::StreamExt;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Commands run under this same executable, started again.
    actors::run_if_reaper();
    let data = tempfile::tempdir()?;
    actix::System::new().block_on(async {
        // A real one is `Model::new("NAME", Api::Chat, "http://127.0.0.1:8080/v1")`.
        let runtime = Runtime::start(Config::new(data.path().into(), Models::new(Model::demo(), Vec::new()))).await?;
        let client = runtime.client(runtime.accounts().ensure_admin().await?);
        let session =
            client.create_session(NewSession { workspace: Some(".".into()), ..NewSession::default() }).await?;

        let (connection, mut frames) = client.connect(Peer::default());
        connection.subscribe(session.id).await?;
        client.send(session.id, NewMessage { content: "What is in this folder?".into(), event_id: None }).await?;
        while let Some(Ok(frame)) = frames.next().await {
            let ServerFrame { session_id, event } = serde_json::from_str(&frame)?;
            match event {
                _ if session_id != Some(session.id) => {}
                Event::MessageSaved { message } if !message.content.is_empty() => {
                    println!("{:?}: {}\n", message.role, message.content);
                }
                Event::MessageEnd(_) => break,
                _ => {}
            }
        }
        runtime.shutdown().await;
        Ok(())
    })
}
