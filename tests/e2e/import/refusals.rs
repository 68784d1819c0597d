//! A source that cannot be read.

use super::Mao;
use crate::rig::Rig;

/// The error names the cause and not the password, and the data folder is not even made.
async fn assert_refused(url: &str, cause: &str) {
    let rig = Rig::new().await;
    let error = rig.run(&["import", "mao", "--from", url]).await.unwrap_err();
    assert!(error.contains(cause) && !error.contains(Mao::PASSWORD), "{url}: {error}");
    assert!(!rig.folder().join("data").exists());
}

#[tokio::test]
async fn a_wrong_url_or_an_unreachable_server_is_named() {
    // Bound but not listening, so that the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (address, password) = (socket.local_addr().unwrap(), Mao::PASSWORD);
    for (url, cause) in [
        (format!("mysql://u:{password}@{address}/mao"), format!("Cannot connect to a MySQL server at {address}")),
        (format!("mysql://u:{password}@{address}"), "names no database".into()),
        (format!("postgres://u:{password}@{address}/mao"), "must be mysql://".into()),
        (format!("mysql://u:1/{password}@{address}/mao"), "%2F".into()),
        (format!("mysql://u:{password}#@{address}/mao"), "%23".into()),
    ] {
        assert_refused(&url, &cause).await;
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_wrong_password_database_table_or_column_is_named() {
    let mut mao = Mao::sample().await;
    assert_refused(&mao.url.replace(Mao::PASSWORD, &format!("{}x", Mao::PASSWORD)), "Access denied").await;
    assert_refused(&format!("{}_other", mao.url), "_other").await;
    mao.sql("DROP TABLE message_file_change").await;
    assert_refused(&mao.url, "has no table `message_file_change`").await;
    mao.sql("ALTER TABLE message DROP role").await;
    assert_refused(&mao.url, "has no column `role`").await;
}
