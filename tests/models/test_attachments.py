"""Images and PDFs on the three wire formats."""

import base64
import json

import pytest

from surefoot import Attachment, SurefootError
from surefoot.core.messages import AttachmentRef
from surefoot.models import Assistant, HostedModel, ModelError, ToolCall, ToolResult, User
from tests.files import PDF, PNG, png
from tests.models.formats import Says
from tests.models.sdk_types import fits
from tests.models.stand_in import failure, prompt
from tests.models.test_habits import neighbours

PHOTO, INVOICE, SCAN = Attachment(PNG), Attachment(PDF, name="May.PDF"), Attachment(png(7))


def refs(*attachments):
    return tuple(AttachmentRef(one.digest, one.media_type, len(one.data), 1, one.name) for one in attachments)


def asking(in_task=(), in_result=()):
    return prompt(
        User("Pay", refs(*in_task)),
        Assistant("", (ToolCall("a", "pay", "{}"), ToolCall("b", "pay", "{}"))),
        ToolResult("a", "pay", "Receipt", attachments=refs(*in_result)),
        ToolResult("b", "pay", "Paid"),
        attachments={one.digest: one for one in (*in_task, *in_result)},
    )


def times_sent(body, attachment):
    return json.dumps(body).count(base64.b64encode(attachment.data).decode())


async def test_attachments_in_a_task_and_a_result_fit_the_sdks_types(server, prefix):
    server.will(Says("Hi"))
    await server.model(prefix).reply(asking((PHOTO, INVOICE), (SCAN, INVOICE)), None)
    assert fits(server.last, prefix)
    assert [times_sent(server.last, one) for one in (PHOTO, INVOICE, SCAN)] == [1, 2, 1]


async def test_a_results_attachment_keeps_mistrals_order_of_roles(server):
    server.will(Says("Hi"))
    await server.model("openai-chat", "pixtral").reply(asking(in_result=[SCAN]), None)
    assert ("tool", "user") not in neighbours(server.last) and times_sent(server.last, SCAN) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "messages[3]: unknown variant `image_url`, expected `text`"),
        failure(404, "No endpoints found that support image input"),
        failure(500, "image input is not supported - hint: you may need to provide the mmproj"),
        failure(400, "Could not process image"),
    ],
)
async def test_a_refused_attachment_is_named_if_a_tool_gave_it_and_an_error_in_a_task(
    server, prefix, refusal
):
    server.will(refusal, Says("Hi"), refusal)
    model = server.model(prefix)
    await model.reply(asking(in_result=[SCAN]), None)
    assert not times_sent(server.last, SCAN) and "an image, which you cannot see" in json.dumps(server.last)
    with pytest.raises(ModelError, match="cannot take an attachment") as caught:
        await model.reply(asking(in_task=[PHOTO]), None)
    assert not caught.value.transient


def test_what_a_model_takes_can_be_declared():
    assert "application/pdf" not in HostedModel("ollama:llava").media_types
    assert not HostedModel("openai:x", media_types=()).media_types
    with pytest.raises(SurefootError, match="must be a list out of"):
        HostedModel("openai:x", media_types="image/png")
