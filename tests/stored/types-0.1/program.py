"""Tools that name each type of kotto's that a manifest can hold."""

import kotto
import kotto.toolbox


class Everything(kotto.toolbox.Commands):
    @kotto.use
    def agentoptions(self, value: kotto.AgentOptions) -> None: ...

    @kotto.use
    def request(self, value: kotto.Request) -> None: ...

    @kotto.use
    def response(self, value: kotto.Response) -> None: ...

    @kotto.use
    def history(self, value: kotto.History) -> None: ...

    @kotto.use
    def image(self, value: kotto.Image) -> None: ...

    @kotto.use
    def message(self, value: kotto.Message) -> None: ...

    @kotto.use
    def usage(self, value: kotto.Usage) -> None: ...

    @kotto.use
    def snapshot(self) -> kotto.Snapshot: ...

    @kotto.use
    def config(self) -> kotto.Config: ...

    @kotto.use
    def observer(self) -> kotto.Observer: ...

    @kotto.use
    def turn(self) -> kotto.Turn: ...
