import type { FileChange } from "../api/types";
import { sendText } from "../composer/sending";
import { Button } from "../parts/Button";
import { go, sessionHref } from "../state/route";
import { plural } from "../text/figures";
import { CommentBox } from "./CommentBox";
import { asPrompt, commentsOf } from "./comments";

/** Sends the comments. It also holds those whose file is not among `files`, so that none is sent unseen. */
export function CommentsBar({ sessionId, files }: { sessionId: string; files: FileChange[] }) {
  const comments = commentsOf(sessionId);
  const written = comments.value.filter(({ text }) => text.trim());
  const elsewhere = comments.value.filter((comment) => !files.some(({ path }) => path === comment.path));
  const send = () => {
    void sendText(sessionId, asPrompt(written));
    comments.value = [];
    go(sessionHref(sessionId));
  };
  if (comments.value.length === 0) return null;
  return (
    <div class="comments-bar">
      {elsewhere.map((comment) => (
        <CommentBox key={comment.id} comments={comments} comment={comment} isApart />
      ))}
      <Button class="primary" disabled={written.length === 0} onPress={send}>
        Send {plural(written.length, "comment")}
      </Button>
    </div>
  );
}
