//! Stops a real server in mid-reply, at the same place however fast the machine is.

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

/// A URL like `url`. Its first connection stays silent after `bytes` of replies, and later ones pass everything.
pub async fn stalling(url: &str, mut bytes: u64) -> String {
    let (mut url, listener) = (url::Url::parse(url).unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let port = url.port().unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::spawn(pass(client, server, std::mem::replace(&mut bytes, u64::MAX)));
        }
    });
    url.into()
}

async fn pass(mut client: TcpStream, mut server: TcpStream, bytes: u64) {
    for stream in [&client, &server] {
        stream.set_nodelay(true).unwrap();
    }
    let ((mut from_client, mut to_client), (from_server, mut to_server)) = (client.split(), server.split());
    let replies = async {
        if copy(&mut from_server.take(bytes), &mut to_client).await.is_ok_and(|passed| passed == bytes) {
            std::future::pending().await
        }
    };
    tokio::select! {
        _ = copy(&mut from_client, &mut to_server) => {}
        () = replies => {}
    }
}

/// A URL like `url`. Once a client sends `cue`, every connection so far falls silent, as if its server's machine had
/// vanished. Later ones pass everything.
pub async fn failing_over(url: &str, cue: &'static str) -> String {
    let (mut url, listener) = (url::Url::parse(url).unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (port, vanished) = (url.port().unwrap(), CancellationToken::new());
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            let (vanished, is_later) = (vanished.clone(), vanished.is_cancelled());
            tokio::spawn(async move {
                if is_later {
                    return pass(client, server, u64::MAX).await;
                }
                let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
                    (client.split(), server.split());
                let requests = async {
                    let mut buffer = vec![0; 1 << 16];
                    while let Ok(length @ 1..) = from_client.read(&mut buffer).await {
                        if String::from_utf8_lossy(&buffer[..length]).contains(cue) {
                            return vanished.cancel();
                        }
                        _ = to_server.write_all(&buffer[..length]).await;
                    }
                };
                tokio::select! {
                    () = requests => {}
                    _ = copy(&mut from_server, &mut to_client) => {}
                    () = vanished.cancelled() => {}
                }
                drop(server);
                if vanished.is_cancelled() {
                    _ = copy(&mut client, &mut tokio::io::sink()).await;
                }
            });
        }
    });
    url.into()
}
