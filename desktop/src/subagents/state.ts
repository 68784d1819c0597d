// The one word that says where a session, an execution or a call stands.

import type { EndReason, Phase } from '../server/wire'

type CallState = 'WRITING' | 'QUEUED' | 'DENIED' | 'STOPPED' | 'CUT_OFF'

export type State = 'IDLE' | 'RUNNING' | 'WAITING' | 'ASKING' | 'COMPLETED' | 'FAILED' | EndReason | CallState

export function stateOf(phase: Phase, endReason?: EndReason | null): State {
  if (phase === 'WAITING_APPROVAL') return 'ASKING'
  return phase === 'CANCELLED' ? (endReason ?? phase) : phase
}
