//! The adapters against llama.cpp, which speaks all three formats. `.ci/real-model` provides it.

use super::mock::collect_reply;
use super::*;
use crate::Client;

async fn ask(api: Api, history: &[Entry]) -> Result<WholeReply, Failure> {
    let url = std::env::var("MIDCOURSE_TEST_LLAMA_URL").expect("run this through .ci/real-model");
    let mut model = Model::new("main", api, &url);
    model.max_tokens = Some(16);
    collect_reply(Client::default().complete(Arc::new(model), &request(history))).await
}

#[tokio::test]
#[ignore = "needs .ci/real-model"]
async fn a_real_server_answers_a_corrected_history_and_reports_an_overflow() {
    let corrected = [
        user("Read a.txt."),
        interrupted("I will", &[call("a", "read", "{}")]),
        result("a", "Interrupted."),
        user("What is the capital of France?"),
    ];
    for api in [Api::Chat, Api::Responses, Api::Anthropic] {
        let reply = ask(api, &corrected).await.unwrap();
        assert!(reply.text.contains("Paris"), "{api:?}: {reply:?}");
        assert!(reply.usage.prompt_tokens > 0 && reply.usage.completion_tokens > 0, "{api:?}: {reply:?}");
        let failure = ask(api, &[user(&"word ".repeat(10_000))]).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Overflow, "{api:?}: {failure:?}");
    }
}
