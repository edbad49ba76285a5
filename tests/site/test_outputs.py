import pytest

from stirwave.errors import UserError
from stirwave.site.file import load_site


def load(tmp_path, tables):
    (tmp_path / "site.toml").write_text(f'[[links]]\nname = "a"\n{tables}')
    return load_site(tmp_path / "site.toml").outputs


def test_by_default_nothing_leaves_the_machine(tmp_path):
    outputs = load(tmp_path, "")
    assert (outputs.web.host, outputs.publisher.host) == ("127.0.0.1", "127.0.0.1")
    assert outputs.mqtt is None


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ('[outputs.web]\nhost = "0.0.0.0"', "needs token_file"),
        ('[outputs.web]\nhost = "::"', "needs token_file"),
        ('[outputs.web]\nnames = ["room.example"]', "needs token_file"),
        ('[outputs.web]\nhost = ""', "outputs.web.host"),
        ('[outputs.mqtt]\nhost = "a..b"', "outputs.mqtt.host"),
        ('[outputs.mqtt]\nhost = "broker:1883"', "no scheme or port"),
        ('[outputs.mqtt]\nid = "living room"', "id: must be ASCII letters"),
        ('[outputs.publisher]\nhost = "eth0"', "needs CURVE"),
        ('[outputs.publisher]\nsecret_key_file = "key"', "subscriber_keys"),
        ('[outputs.mqtt]\npassword = "secret"', "unknown key"),
        ('[outputs.mqtt]\npassword_file = "file"', "needs a username"),
        ('[outputs.mqtt]\ntopic_prefix = "a/#"', "topic_prefix"),
    ],
)
def test_an_open_or_half_secured_output_is_refused(tmp_path, tables, cause):
    with pytest.raises(UserError, match=cause):
        load(tmp_path, tables)


def test_a_browsers_name_with_a_port_still_opens(tmp_path):
    table = '[outputs.web]\ntoken_file = "token"\nnames = ["pi:7431"]'
    assert load(tmp_path, table).web.names == ("pi:7431",)


def test_a_broker_on_another_machine_gets_tls_unless_told_otherwise(tmp_path):
    table = '[outputs.mqtt]\nhost = "broker.example"\n'
    assert load(tmp_path, table).mqtt.uses_tls
    assert load(tmp_path, table).mqtt.broker_port == 8883
    assert load(tmp_path, table + "tls = false").mqtt.broker_port == 1883


def test_secret_files_lie_beside_the_site_file(tmp_path):
    web = load(tmp_path, '[outputs.web]\nhost = "::"\ntoken_file = "keys/web.token"').web
    assert (web.token_file, web.address()) == (tmp_path / "keys/web.token", "[::1]:7431")
