//! The dashboard and `poolctl` from beyond loopback, and through a proxy.

use std::net::TcpStream;

use super::browser::Browser;
use super::free_port;
use crate::admin::incidents::{Troubled, one_thread};
use crate::program::{TOKEN, program, tool};
use crate::support::*;

fn pause_io(browser: &Browser) {
    browser.await_text("#pool-name", "io");
    browser.click("#pause");
    browser.await_text("#pause-answer", "Paused.");
}

/// It runs itself again in a network namespace, where nothing else can reach the listener.
#[test]
#[ignore = "needs chromium, iproute2 and user namespaces"]
#[cfg(target_os = "linux")]
fn beyond_loopback_it_shows_nothing_without_the_token() {
    const INSIDE: &str = "IN_OWN_NETWORK";
    if std::env::var_os(INSIDE).is_none() {
        let mut again = std::process::Command::new("unshare");
        again.args(["--map-root-user", "--net"]).arg(std::env::current_exe().unwrap());
        again.args(["--ignored", "--exact", &thread_name()]).env(INSIDE, "1");
        let _turn = Browser::turn();
        let output = again.output().unwrap();
        let text = [output.stdout, output.stderr].concat();
        return assert_mentions(String::from_utf8_lossy(&text), &["ok. 1 passed"]);
    }
    for words in ["link set lo up", "address add 192.0.2.1/32 dev lo"] {
        tool("ip").args(words).run().expect(0, &[]);
    }
    let setup = program("troubled").with_admin().env("POOLS_ADMIN__LISTEN", "192.0.2.1:0");
    let (app, browser) = (Troubled::start_with(setup), Browser::start());
    browser.open(&format!("http://{}/#pool=io", app.address));
    browser.await_text("#locked", "without its token");
    browser.fill("#token", "another-token");
    browser.await_text("#access", "Wrong token");
    assert_eq!(browser.text("main"), "");
    browser.fill("#token", TOKEN);
    pause_io(&browser);
}

#[test]
#[ignore = "needs chromium, nginx and openssl"]
fn it_works_behind_a_tls_proxy_with_a_path_prefix() {
    let (browser, app, port) = (Browser::start(), Troubled::start(&one_thread("")), free_port());
    let directory = app.running.path().display();
    let certificate = format!(
        "req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=localhost \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
         -keyout {directory}/key.pem -out {directory}/cert.pem"
    );
    tool("openssl").args(&certificate).run().expect(0, &[]);
    // As by default, it sends its own `Host`, which the browser's `Origin` does not match.
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; client_body_temp_path t; proxy_temp_path t;
            fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
            server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate {directory}/cert.pem; ssl_certificate_key {directory}/key.pem;
                location /ops/pools/ {{ proxy_pass http://{0}/; }}
                location = /ops/pools {{ proxy_pass http://{0}/; }}
            }}
        }}",
        app.address
    );
    let nginx = tool("/usr/sbin/nginx").file("nginx.conf", &config);
    let prefix = nginx.path().display().to_string();
    let _nginx = nginx.args(&format!("-e stderr -p {prefix} -c nginx.conf")).start();
    settles_to(true, || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let url = format!("https://localhost:{port}/ops/pools");
    let resume = || {
        program("poolctl").args(&format!("resume io --url {url}")).env("POOLS_ADMIN__TOKEN", TOKEN)
    };
    resume().run().expect(1, &["certificate"]);
    for slash in ["", "/"] {
        browser.open(&format!("{url}{slash}#pool=io"));
        browser.await_text("#connection", "Live");
        browser.fill("#token", TOKEN);
        pause_io(&browser);
        resume().env("SSL_CERT_FILE", &format!("{directory}/cert.pem")).run().expect(0, &[]);
        browser.await_text("#pause", "Pause");
    }
}
