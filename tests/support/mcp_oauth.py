"""An OAuth authorization server whose one user agrees to everything, before a `kotto.mcp.app`."""

import base64
import hashlib
import secrets
import threading
from urllib.parse import parse_qsl, urlencode

import httpx2
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

import kotto


def whoami(caller):
    return kotto.Tool("whoami", "Say who calls.", {}, lambda: caller)


def browse(url):
    """Stands in for `webbrowser.open`."""
    options = {"follow_redirects": True, "trust_env": False, "verify": False}
    threading.Thread(target=httpx2.get, args=[url], kwargs=options, daemon=True).start()


class Authority:
    """A refresh token works once, so a second refresh of the same tokens would be refused."""

    def __init__(self):
        self.tools = kotto.mcp.app(whoami, verifier=self)
        self.reset()

    def reset(self):
        self.valid, self.refreshable, self.codes = set(), set(), {}
        self.issued, self.grants, self.asked, self.registered = [], [], [], 0
        self.lifetime, self.needed_scope = 3600, None

    async def verify_token(self, token):
        if token in self.valid:
            return AccessToken(token=token, client_id="kotto", subject="ada", scopes=[])

    async def __call__(self, scope, receive, send):
        answer = self.tools
        if scope["type"] == "http":
            request = Request(scope, receive)
            answer = await self._answer(request, str(request.base_url).rstrip("/")) or answer
        await answer(scope, receive, send)

    async def _answer(self, request, base):
        match request.url.path:
            case "/mcp" if self._lacks_scope(request):
                challenge = f'Bearer error="insufficient_scope", scope="{self.needed_scope}"'
                return JSONResponse({}, 403, {"WWW-Authenticate": challenge})
            case "/.well-known/oauth-protected-resource/mcp":
                return JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
            case "/.well-known/oauth-authorization-server":
                places = {"authorization": "authorize", "token": "token", "registration": "join"}
                return JSONResponse(
                    {f"{kind}_endpoint": f"{base}/{path}" for kind, path in places.items()}
                    | {"issuer": base, "response_types_supported": ["code"]}
                    | {"token_endpoint_auth_methods_supported": ["none", "client_secret_post"]}
                    | {"code_challenge_methods_supported": ["S256"]}
                )
            case "/join":
                self.registered += 1
                return JSONResponse(await request.json() | {"client_id": "joined"}, 201)
            case "/authorize":
                self.asked.append(asked := dict(request.query_params))
                self.codes[code := secrets.token_hex()] = asked["code_challenge"]
                back = urlencode({"code": code, "state": asked["state"]})
                return RedirectResponse(f"{asked['redirect_uri']}?{back}", 302)
            case "/token":
                return self._tokens(dict(parse_qsl((await request.body()).decode())))

    def _lacks_scope(self, request):
        granted = self.asked[-1].get("scope", "").split() if self.asked else []
        is_call = request.headers.get("mcp-method") == "tools/call"
        return is_call and self.needed_scope and self.needed_scope not in granted

    def _tokens(self, form):
        self.grants.append(form)
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            assert self.codes.pop(form["code"]) == base64.urlsafe_b64encode(digest).decode()[:-1]
        elif form["grant_type"] == "refresh_token":
            if form["refresh_token"] not in self.refreshable:
                return JSONResponse({"error": "invalid_grant"}, 400)
            self.refreshable.remove(form["refresh_token"])
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.valid.add(access)
        self.refreshable.add(refresh)
        self.issued += [access, refresh]
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        return JSONResponse(tokens | {"expires_in": self.lifetime})

    def grant_types(self):
        return [form["grant_type"] for form in self.grants]
