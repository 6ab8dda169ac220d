//! The help, the messages on stderr, and closed streams.

use itertools::Itertools;
use unbraid_api::{settings::SETTINGS, share::create_share_link};

use crate::{
    support::{open_file, run_engine},
    workspace::{CELLS, SMALL_VAE, Workspace, assert_contains},
};

#[test]
fn help_describes_every_link_key() {
    for arguments in [&["--help"][..], &["run", "--help"]] {
        let [stdout, _] = Workspace::new().expect_success(arguments);
        let unwrapped_text = stdout.split_whitespace().join(" ");
        for setting in SETTINGS {
            assert_contains(&stdout, &format!("\n  {}", setting.key));
            assert_contains(&unwrapped_text, &format!("{} {}", setting.kind.describe_values(), setting.help));
        }
        assert_contains(&unwrapped_text, "Default: 5; 32 for additive-vae, nmf");
        assert_contains(&unwrapped_text, "Default: 0; 30 for beta-vae (paper)");
    }
}

#[test]
fn verdict_on_a_shared_link_is_on_stderr() {
    let workspace = Workspace::new();
    let result = run_engine(SMALL_VAE, &[open_file(workspace.get_path(CELLS))]).unwrap();
    let link = create_share_link(&result.to_summary()).to_string();
    let get_verdict = |link: &str| workspace.expect_success(&["run", link, CELLS])[1].clone();
    assert_contains(&get_verdict(&link), "Identical to the sender's run.");
    let close_verdict = get_verdict(&link.replace(&result.fingerprint, "0000000000000000"));
    assert_contains(&close_verdict, "Close to the sender's run. A native build may round differently");
    assert_contains(&close_verdict, "\n  cell_type: ");
}

#[test]
fn closed_stdout_and_stderr_cause_no_panic() {
    let workspace = Workspace::new();
    for (link, expected_code) in [("method=pca", 0), ("method=unknown", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = workspace.create_command(&["run", link, CELLS]);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(expected_code));
    }
}
