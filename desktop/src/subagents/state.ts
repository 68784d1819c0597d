// The one word that says where a session or an execution stands.

import type { EndReason, Phase } from '../server/wire'

export type State = 'IDLE' | 'RUNNING' | 'ASKING' | 'COMPLETED' | 'FAILED' | EndReason

export function stateOf(phase: Phase, endReason?: EndReason | null): State {
  if (phase === 'WAITING_APPROVAL') return 'ASKING'
  return phase === 'CANCELLED' ? (endReason ?? phase) : phase
}
