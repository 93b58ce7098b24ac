"""The real Alertmanager, on loopback."""

import subprocess

import httpx

from tests.support.programs import free_port, require_program, wait_for

# The bcrypt hash of "p@ss/word", at the lowest cost.
LOGIN = 'basic_auth_users: {plant: "$2b$04$sOSfTrizbRwv.N7AfCSyYugtqb2Z0EftBprj.zzNkj23CGGiKej6K"}'


class Alertmanager:
    def __init__(self, folder, login=False):
        folder.mkdir()
        (folder / "config.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]")
        (folder / "web.yml").write_text(LOGIN if login else "{}")
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.auth = ("plant", "p@ss/word") if login else None
        self.command = [
            require_program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={folder}/config.yml",
            f"--web.config.file={folder}/web.yml",
            f"--storage.path={folder}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        wait_for(lambda: self.active() is not None, "Alertmanager to start")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def active(self):
        try:
            alerts = httpx.get(f"{self.url}/api/v2/alerts", auth=self.auth, trust_env=False).json()
        except httpx.TransportError:
            return None
        return {alert["annotations"]["id"]: alert for alert in alerts}

    def wait_for(self, *ids):
        wait_for(lambda: set(self.active()) == set(ids), f"the alerts {ids}", patience=60)
        return self.active()
