import type { Signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "../parts/Button";
import { changeComment, type Comment, newest, placeOf } from "./comments";

interface Props {
  comments: Signal<Comment[]>;
  comment: Comment;
  /** It doesn't stand at its line, so it quotes that. */
  isApart?: boolean;
}

export function CommentBox({ comments, comment, isApart }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (newest.id !== comment.id) return;
    newest.id = "";
    box.current?.focus();
    if (newest.selection) box.current?.setSelectionRange(...newest.selection);
  });
  // When its line moves it is drawn anew, and the rest of a sentence must not go to the prompt's box.
  useLayoutEffect(() => {
    const drawn = box.current;
    return () => {
      if (drawn && drawn === document.activeElement && !newest.id)
        Object.assign(newest, { id: comment.id, selection: [drawn.selectionStart, drawn.selectionEnd] });
    };
  }, []);
  return (
    <div class="comment">
      {isApart && (
        <small>
          On {placeOf(comment)} {comment.line && <code>{comment.line.text}</code>}
        </small>
      )}
      <textarea
        ref={box}
        aria-label={`Comment on ${placeOf(comment)}`}
        placeholder="What should change here?"
        rows={2}
        value={comment.text}
        onInput={({ currentTarget }) => changeComment(comments, comment.id, { text: currentTarget.value })}
      />
      <Button onPress={() => (comments.value = comments.value.filter(({ id }) => id !== comment.id))}>Delete</Button>
    </div>
  );
}
