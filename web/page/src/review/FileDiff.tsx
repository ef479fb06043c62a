import type { ComponentChildren } from "preact";
import { useCallback, useEffect } from "preact/hooks";
import type { FileChange } from "../api/types";
import { DiffLines } from "../diff/DiffLines";
import type { Line } from "../diff/lines";
import { Button } from "../parts/Button";
import { Trouble } from "../parts/Trouble";
import { useIsNear } from "../parts/use-is-near";
import { CommentBox } from "./CommentBox";
import { addComment, changeComment, commentsOf, findLine } from "./comments";
import { FileName } from "./FileName";
import { useFileLines } from "./use-file-lines";

interface Props {
  sessionId: string;
  turn?: number;
  file: FileChange;
  isSplit: boolean;
  /** It has changed since the review was opened. */
  isFresh: boolean;
}

const LINE_REM = 1.26;

export function FileDiff({ sessionId, turn, file, isSplit, isFresh }: Props) {
  const { path } = file;
  const { ref, isNear } = useIsNear<HTMLElement>();
  const changedLines = file.lines ? file.lines.added + file.lines.removed : 0;
  const { id, lines, failure } = useFileLines(sessionId, turn, file, isNear && changedLines > 0);
  const comments = commentsOf(sessionId);
  const onComment = useCallback((line: Line) => addComment(comments, path, line), [comments, path]);

  const placed = comments.value
    .filter((comment) => comment.path === path)
    .map((comment) => ({ comment, line: findLine(comment, lines ?? []) }));
  const below = new Map<Line, ComponentChildren>();
  for (const { comment, line } of placed) {
    if (line) below.set(line, [below.get(line), <CommentBox key={comment.id} comments={comments} comment={comment} />]);
  }
  // The prompt names each line by the number that it has now.
  useEffect(
    () => placed.forEach(({ comment, line }) => line && changeComment(comments, comment.id, { line })),
    [lines],
  );

  return (
    <section class="file" ref={ref} data-path={path} aria-label={path} aria-busy={changedLines > 0 && id !== file.id}>
      <header>
        <FileName file={file} />
        {isFresh && <span class="warning">just changed</span>}
        <Button aria-label={`Comment on ${path}`} onPress={() => addComment(comments, path)}>
          Comment
        </Button>
      </header>
      {placed.map(
        ({ comment, line }) =>
          !line && (
            <CommentBox key={comment.id} comments={comments} comment={comment} isApart={Boolean(comment.line)} />
          ),
      )}
      {failure && <Trouble failure={failure} />}
      {!file.lines && <p class="quiet">Its lines are not shown, since it is binary or larger than 10 MiB.</p>}
      {changedLines > 0 &&
        (lines ? (
          <DiffLines
            path={path}
            lines={lines}
            isSplit={isSplit && Boolean(file.old_mode && file.new_mode)}
            onComment={onComment}
            below={below}
          />
        ) : (
          <p class="quiet" style={{ height: `${Math.min(changedLines, 200) * LINE_REM + 2}rem` }}>
            Loading…
          </p>
        ))}
    </section>
  );
}
