//! What hosted poolers, and other releases and settings of PgBouncer, say. A stand-in says it here.

use sqlx::{Connection, PgConnection};

use crate::sql::{Class, LOST, UNPLACED, assert_coded, class, impaired, unavailable};

/// The URL of a server that answers one login with this error.
async fn refusing(code: &str, message: &str) -> String {
    let fields = format!("SFATAL\0VFATAL\0C{code}\0M{message}\0\0");
    let length = u32::try_from(fields.len() + 4).unwrap().to_be_bytes();
    let reply = [b"E", &length[..], fields.as_bytes()].concat();
    let port = resilience_tests::cut_off::server(reply.leak()).await;
    format!("postgres://test:x@127.0.0.1:{port}/test?sslmode=disable")
}

async fn assert_classes(code: &str, cases: &[(&str, Class)]) {
    for &(message, expected) in cases {
        let error = PgConnection::connect(&refusing(code, message).await).await.unwrap_err();
        assert_coded(&error, code, expected);
        let url = refusing(code, message).await;
        let error = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.err().unwrap();
        assert_eq!(class(&error), expected, "{error:?}");
    }
}

const FULL: Class = unavailable("too_many_connections");
const NO_SERVER: Class = unavailable("pooler");

#[tokio::test]
async fn pgbouncers_messages_have_their_classes() {
    let cached = |error| format!("server login has been failing, cached error: {error}");
    let cases = [
        (&*cached("connect failed"), NO_SERVER),
        (&*cached("password authentication failed"), UNPLACED),
        ("pgbouncer cannot connect to server", NO_SERVER),
        ("client_login_timeout (server down)", NO_SERVER),
        ("database \"shop\" is disabled", NO_SERVER),
        ("no more connections allowed (max_client_conn)", FULL),
        ("client connections exceeded (max_db_client_connections)", FULL),
        ("client connections exceeded (max_user_client_connections)", FULL),
        ("sorry, too many clients already", FULL),
        ("server conn crashed?", LOST),
        ("server shutting down", LOST),
        ("pooler is shutting down", LOST),
        ("idle transaction timeout", LOST),
        ("query timeout", impaired("cancelled")),
    ];
    assert_classes("08P01", &cases).await;
}

#[tokio::test]
async fn a_hosted_pooler_that_is_full_had_no_effect() {
    let cases = [
        ("max clients reached in session mode", FULL),
        ("(EMAXCONNSESSION) max clients reached in session mode - pool_size: 15", FULL),
        ("MaxClientsInSessionMode: max clients reached", FULL),
        ("Max client connections reached", FULL),
        ("(ECHECKOUTTIMEOUT) unable to check out connection from the pool", NO_SERVER),
        ("Couldn't connect to compute node", NO_SERVER),
        ("Failed to acquire permit to connect to the database.", FULL),
        ("The endpoint has been disabled", UNPLACED),
        ("no tenant \"max clients reached\"", UNPLACED),
    ];
    assert_classes("XX000", &cases).await;
}
