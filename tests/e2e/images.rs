//! Images, from a user or a tool to the model, the store and a client.

use serde_json::{Value, json};

use crate::rig::{Api, Rig, Turn};

/// One black pixel.
pub const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
pub const GIF_URL: &str = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=";

pub fn images_in(turn: &Turn) -> Vec<&str> {
    let parts = turn.messages().iter().filter_map(|message| message["content"].as_array()).flatten();
    parts.filter_map(|part| part["image_url"]["url"].as_str()).collect()
}

/// The bytes of the last image in a session's transcript.
pub async fn stored_image(api: &Api, session: i64) -> Vec<u8> {
    let response = api.build("GET", &image_path(api, session).await).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "image/gif");
    response.bytes().await.unwrap().into()
}

async fn image_path(api: &Api, session: i64) -> String {
    let messages = api.messages(session).await;
    assert!(!messages.to_string().contains("R0lGOD"));
    let id = messages.as_array().unwrap().iter().rev().find_map(|each| each["metadata"]["images"][0]["id"].as_str());
    format!("/sessions/{session}/images/{}", id.unwrap())
}

#[tokio::test]
async fn a_users_images_reach_the_model_after_a_crash_and_in_a_side_task_and_only_their_owner() {
    let mut rig = Rig::serving().await;
    let session = rig.session().await;
    rig.post(&format!("/sessions/{session}/messages"), json!({"content": "[[parent]]", "images": [GIF_URL]})).await;
    let turn = rig.model.next("parent").await;
    assert_eq!(images_in(&turn), [GIF_URL]);
    let mut socket = rig.watch(session).await;
    socket
        .send(json!({"type": "send_message", "sessionId": session, "data": {"content": "", "images": [GIF_URL]}}))
        .await;
    socket.expect("user_message_saved", session, json!({})).await;
    rig.crash().await;
    let turn = rig.model.next("parent").await;
    assert_eq!(images_in(&turn), [GIF_URL; 2]);
    turn.finish("Seen.").await;
    rig.phase(session, "COMPLETED").await;

    let side =
        rig.post(&format!("/sessions/{session}/side-tasks"), json!({"content": "And?", "inheritContext": true})).await;
    assert_eq!(images_in(&rig.model.next("parent").await), [GIF_URL; 2]);
    assert_eq!(stored_image(&rig, side["id"].as_i64().unwrap()).await, GIF);

    let (path, other) = (image_path(&rig, session).await, rig.add_user("other").await);
    let in_own_session = path.replace(&format!("/{session}/"), &format!("/{}/", other.session().await));
    for (api, path, status) in
        [(&other, &path, 403), (&other, &in_own_session, 404), (&rig.with_token("no"), &path, 401)]
    {
        assert_eq!(api.request("GET", path, Value::Null).await.0, status);
    }
}

#[tokio::test]
async fn a_message_with_a_bad_image_is_refused_whole_and_names_it() {
    let rig = Rig::serving().await;
    let session = rig.session().await;
    for (images, words) in
        [(json!([GIF_URL, "data:image/png;base64,AAAA"]), "Image 2"), (json!(vec![GIF_URL; 21]), "at most 20")]
    {
        let (status, reply) = rig
            .request("POST", &format!("/sessions/{session}/messages"), json!({"content": "See.", "images": images}))
            .await;
        assert!(status == 400 && reply["message"].as_str().unwrap().contains(words), "{reply}");
    }
    assert_eq!(rig.messages(session).await, json!([]));
}

#[tokio::test]
async fn an_image_that_a_child_reads_becomes_a_note_for_a_model_that_takes_none() {
    for is_configured in [false, true] {
        let mut rig = Rig::new().await;
        std::fs::write(rig.folder().join("config.toml"), format!("models.fake.images = {}", !is_configured)).unwrap();
        rig.set("config", "config.toml").serve().await;
        let parent = rig.session().await;
        std::fs::write(rig.workspace(parent).await.join("shot"), GIF).unwrap();
        let child = rig.spawn(parent, "researcher", "child").await;
        child.turn.call("read_file", json!({"path": "shot"})).await;
        if !is_configured {
            let turn = rig.model.next("child").await;
            assert_eq!(images_in(&turn), [GIF_URL]);
            turn.fail(400, "unknown variant `image_url`, expected `text`").await;
        }
        let turn = rig.model.next("child").await;
        assert!(images_in(&turn).is_empty() && turn.text().contains("1×1 pixels is left out"), "{}", turn.text());
        assert_eq!(stored_image(&rig, child.id).await, GIF);
    }
}
