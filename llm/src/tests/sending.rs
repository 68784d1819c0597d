//! What a request is sent from, and on which connection.

use futures::{FutureExt, StreamExt};
use reqwest::Version;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpListener;

use super::*;
use crate::anthropic::Anthropic;
use crate::attempt::attempt;
use crate::chat::Chat;
use crate::pool::{Pool, Pools};
use crate::responses::Responses;

#[test]
fn every_api_sends_long_texts_from_the_history_itself() {
    let long = |who: &str| format!("{who} \"said\"\n\\ 这\u{0}").repeat(200);
    let texts = ["user", "model", "tool"].map(long);
    let call = ToolCall { id: "a".into(), name: "read".into(), arguments: "{}".into() };
    let request = request(&[user(&texts[0]), interrupted(&texts[1], &[call]), result("a", &texts[2])]);
    for write in [Chat::write, Responses::write, Anthropic::write] {
        let pieces = Body::of(&model(), &request, write);
        let body = serde_json::from_slice::<Value>(&pieces.concat()).unwrap().to_string();
        for (entry, text) in request.history.iter().zip(&texts) {
            assert_eq!(pieces.iter().filter(|piece| piece.as_ptr() == entry.text().json().as_ptr()).count(), 1);
            assert_eq!(body.matches(&json!(text).to_string()).count(), 1);
        }
    }
}

#[tokio::test]
async fn a_spare_connection_carries_nothing_until_a_call_takes_it_and_is_then_replaced() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}/", listener.local_addr().unwrap());
    let pool = Pool::new(origin.parse().ok()).unwrap();
    let _call = pool.clone();
    pool.answered_in(Version::HTTP_11);
    // A server may close it at any time.
    drop(listener.accept().await.unwrap());

    pool.took_connection();
    let mut spare = BufReader::new(listener.accept().await.unwrap().0).lines();
    let sending = pool.client.post(&origin).send();
    tokio::select! {
        first = spare.next_line() => assert_eq!(first.unwrap().unwrap(), "POST / HTTP/1.1"),
        answer = sending => panic!("nothing has answered: {answer:?}"),
    }
    pool.took_connection();
    listener.accept().await.unwrap();
}

#[tokio::test]
async fn a_hundred_calls_share_a_pool_and_a_call_that_ends_makes_room() {
    let (mut pools, url) = (Pools::default(), "https://model.test/v1");
    let mut calls: Vec<_> = (0..101).map(|_| pools.for_call(url).unwrap()).collect();
    assert!(Arc::ptr_eq(&calls[0], &calls[99]) && !Arc::ptr_eq(&calls[0], &calls[100]));
    calls.swap_remove(1);
    assert!(!Arc::ptr_eq(&calls[0], &pools.for_call("https://other.test/v1").unwrap()));
    assert!(Arc::ptr_eq(&calls[0], &pools.for_call(url).unwrap()));
}

#[tokio::test]
async fn a_request_lacks_its_last_byte_until_its_reply_is_asked_for() {
    for is_asked in [true, false] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model = Model::new("main", Api::Chat, &format!("http://{}/v1", listener.local_addr().unwrap()));
        let request = request(&[user("Go.")]);
        let whole = Body::of(&model, &request, Chat::write).concat();
        let mut chunks = attempt::<Chat>(Pool::new(None).unwrap(), Arc::new(model), &request).unwrap();

        let (mut socket, mut received) = (listener.accept().await.unwrap().0, Vec::new());
        while !received.ends_with(&whole[..whole.len() - 1]) {
            received.push(socket.read_u8().await.unwrap());
        }
        if is_asked {
            assert!(chunks.next().now_or_never().is_none());
            assert_eq!(socket.read_u8().await.unwrap(), b'}');
        }
        drop(chunks);
        assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
    }
}
