"""The rules about claims."""

import secrets

from service.store.model import Claim
from service.verdict.model import Holder


def someone_else(claim: Claim | None, own_id: str | None) -> Holder | None:
    if claim is None or secrets.compare_digest(claim.id.encode(), (own_id or "").encode()):
        return None
    return Holder(claim.holder, claim.fence, claim.expires_at)
